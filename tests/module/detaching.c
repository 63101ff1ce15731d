// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A region leaves the direct path when its addresses stop leading to its pages, and only then. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/module/region.h"

#define SIZE (8 * PAGE)
#define HUGE_PAGE (2 * MIB)
#define VMAS 3000
#define READ_WRITE (PROT_READ | PROT_WRITE)

enum kind {
	PRIVATE,
	HUGE,
	FILE_IN_MEMORY,
};

/* The region lies in the middle of a mapping of one huge page's size. */
struct memory {
	uint8_t *mapping, *start;
	int fd;
	struct span region;
};

typedef void change_fn(const struct memory *memory);

static struct memory map_and_register(struct endpoint *self, enum kind kind, unsigned int access)
{
	uint8_t *room = mmap(NULL, 2UL * HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct memory memory = { room + -(uintptr_t)room % HUGE_PAGE, .fd = -1 };
	int flags = MAP_PRIVATE | MAP_ANONYMOUS;

	if (kind == FILE_IN_MEMORY) {
		memory.fd = memfd_create("region", MFD_CLOEXEC);
		assert_ok(ftruncate(memory.fd, HUGE_PAGE));
		flags = MAP_SHARED;
	}
	assert_ptr_equal(
		mmap(memory.mapping, HUGE_PAGE, READ_WRITE, flags | MAP_FIXED, memory.fd, 0),
		memory.mapping);
	assert_ok(
		madvise(memory.mapping, HUGE_PAGE, kind == HUGE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE));
	memory.start = memory.mapping + SIZE;
	memory.region = register_instead(
		(struct span){ self, (uintptr_t)memory.start, .length = SIZE }, access);
	return memory;
}

/* ---- Each of these takes one page away ---- */

static void unmap(const struct memory *memory)
{
	assert_ok(munmap(memory->start + SIZE - PAGE, PAGE));
}

static void replace(const struct memory *memory)
{
	assert_ptr_equal(mmap(memory->start, PAGE, READ_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 memory->start);
}

static void move(const struct memory *memory)
{
	assert_ptr_equal(
		mremap(memory->start, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, memory->mapping),
		memory->mapping);
}

static void discard(const struct memory *memory)
{
	assert_ok(
		madvise(memory->start + PAGE, PAGE, memory->fd < 0 ? MADV_DONTNEED : MADV_REMOVE));
}

static void discard_all(const struct memory *memory)
{
	assert_ok(memory->fd < 0 ? madvise(memory->mapping, HUGE_PAGE, MADV_DONTNEED) :
				   fallocate(memory->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
					     0, HUGE_PAGE));
}

static void protect(const struct memory *memory)
{
	assert_ok(mprotect(memory->start + PAGE, PAGE, PROT_READ));
}

static void protect_all(const struct memory *memory)
{
	assert_ok(mprotect(memory->mapping, HUGE_PAGE, PROT_NONE));
}

/* ---- These take none ---- */

static void fork_and_write(const struct memory *memory)
{
	pid_t child = fork();

	if (!child) {
		munmap(memory->mapping, HUGE_PAGE);
		_exit(0);
	}
	memset(memory->mapping, 1, 3UL * SIZE);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

static void advise(const struct memory *memory)
{
	assert_ok(madvise(memory->start, SIZE, MADV_DONTFORK));
	assert_ok(madvise(memory->start, SIZE, MADV_DOFORK));
	assert_ok(madvise(memory->start, SIZE, MADV_COLD));
}

static void reclaim(const struct memory *memory)
{
	assert_ok(madvise(memory->mapping, HUGE_PAGE, MADV_PAGEOUT));
}

static void compact(const struct memory *memory)
{
	int fd = open("/proc/sys/vm/compact_memory", O_WRONLY | O_CLOEXEC);

	assert_int_equal(write(fd, "1", 1), 1);
	close(fd);
}

static void add_a_right(const struct memory *memory)
{
	assert_ok(mprotect(memory->start, SIZE, READ_WRITE | PROT_EXEC));
	assert_ok(mprotect(memory->start, SIZE, READ_WRITE));
}

static void take_the_neighbours(const struct memory *memory)
{
	assert_ok(madvise(memory->start - PAGE, PAGE, MADV_DONTNEED));
	assert_ok(mprotect(memory->mapping, SIZE, PROT_NONE));
	assert_ok(munmap(memory->start + SIZE, PAGE));
}

static bool is_detached(struct pair p, struct span region)
{
	struct mapping window;

	return try_ask_mapping(p.peer, region, &window);
}

static void region_keeps_its_pages(void **state)
{
	static change_fn *const changes[] = { unmap,	   replace, move,	discard,
					      discard_all, protect, protect_all };
	struct pair p = connected_pair();
	const struct span far = ep_span(p.peer, 0, SIZE), other = ep_span(p.peer, SIZE, SIZE);

	for (EACH(change, changes)) {
		const struct memory memory =
			map_and_register(p.self, TEST_PARAMETER(state), FULL_ACCESS);
		uint32_t seed = transfer(p.peer, IBV_WR_RDMA_WRITE, far, memory.region);

		(*change)(&memory);
		require(is_detached(p, memory.region), "change %td went unnoticed",
			change - changes);
		perform(p.self, IBV_WR_RDMA_WRITE, memory.region, other);
		expect_pattern(other, seed);

		fill(far, seed = fresh_seed());
		perform(p.self, IBV_WR_RDMA_READ, memory.region, far);
		perform(p.peer, IBV_WR_RDMA_READ, other, memory.region);
		expect_pattern(other, seed);
	}
}

static void region_stays_on_the_direct_path(void **state)
{
	static change_fn *const changes[] = { fork_and_write, advise,	   reclaim,
					      compact,	      add_a_right, take_the_neighbours };
	struct pair p = connected_pair();
	const struct span far = ep_span(p.peer, 0, SIZE);

	for (EACH(change, changes)) {
		const struct memory memory =
			map_and_register(p.self, TEST_PARAMETER(state), FULL_ACCESS);

		transfer(p.peer, IBV_WR_RDMA_WRITE, far, memory.region);
		(*change)(&memory);
		require(!is_detached(p, memory.region), "change %td detached it", change - changes);
		transfer(p.peer, IBV_WR_RDMA_WRITE, far, memory.region);
	}
}

static void read_only_region_needs_no_right_to_write(void **state)
{
	struct pair p = connected_pair();
	const struct memory memory = map_and_register(p.self, PRIVATE, IBV_ACCESS_REMOTE_READ);

	transfer(p.peer, IBV_WR_RDMA_READ, ep_span(p.peer, 0, SIZE), memory.region);
	protect(&memory);
	assert_false(is_detached(p, memory.region));
	protect_all(&memory);
	assert_true(is_detached(p, memory.region));
}

static void ignore(int number)
{
}

/* A process's first opening locks all its VMAs, and the kernel gives that up at any signal. */
static void device_opens_amid_signals(void **state)
{
	const struct itimerval often = { { .tv_usec = 500 }, { .tv_usec = 500 } };
	struct ibv_device **devices = created(ibv_get_device_list(NULL));
	int status;

	if (!fork()) {
		for (int i = 0; i < VMAS; i++)
			(void)!mmap(NULL, PAGE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
		sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
		setitimer(ITIMER_REAL, &often, NULL);
		_exit(!ibv_open_device(devices[0]));
	}
	assert_return_code(wait(&status), errno);
	assert_int_equal(status, 0);
	ibv_free_device_list(devices);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST_WITH(region_keeps_its_pages, PRIVATE),
		TEST_WITH(region_keeps_its_pages, HUGE),
		TEST_WITH(region_keeps_its_pages, FILE_IN_MEMORY),
		TEST_WITH(region_stays_on_the_direct_path, PRIVATE),
		TEST_WITH(region_stays_on_the_direct_path, HUGE),
		TEST_WITH(region_stays_on_the_direct_path, FILE_IN_MEMORY),
		TEST(read_only_region_needs_no_right_to_write),
		TEST(device_opens_amid_signals),
	};

	return RUN_MODULE_TESTS(tests);
}
