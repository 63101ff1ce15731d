// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <valgrind/valgrind.h>

#include "tests/memory/fixture.h"

struct endpoint *self, *peer;

void expect_clean_exit(pid_t child)
{
	int status;

	assert_return_code(child, errno);
	assert_int_equal(waitpid(child, &status, 0), child);
	require(status == 0, "process %d ended with status %#x", child, status);
}

static void play(struct endpoint *unused, void *scenario)
{
	peer = ep_spawn(.size = 64 * PAGE);
	self = ep_open(.size = 2 * SIZE);
	ep_connect(self, peer);
	(*(void (**)(void))scenario)();
}

static void close_peer(struct endpoint *unused, void *arg)
{
	ep_close(peer);
}

void run_scenario(void **state)
{
	struct endpoint stage = {};

	peer_fork(&stage);
	ep_call(&stage, play, state, sizeof(*state));
	peer_finish(&stage, close_peer);
}

static bool mode_is(const char *mode)
{
	return !strcmp(getenv("SOFTHCA_MEMORY") ?: "auto", mode);
}

bool moves(void)
{
	return !mode_is("copy") && !RUNNING_ON_VALGRIND;
}

bool moves_with_threads(void)
{
	return moves() && mode_is("map");
}

uint8_t *map_pages(size_t length)
{
	uint8_t *area =
		mmap(NULL, length + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(area, MAP_FAILED);
	assert_ok(mprotect(area + PAGE, length, READ_WRITE));
	return area + PAGE;
}

uint8_t *map_file(int fd, size_t length, int flags)
{
	uint8_t *area = mmap(NULL, length, READ_WRITE, flags, fd, 0);

	assert_ptr_not_equal(area, MAP_FAILED);
	return area;
}

int pattern_file(size_t length, uint32_t seed, int flags)
{
	char name[] = "pattern-XXXXXX";
	uint8_t *data = map_pages(length);
	int fd = mkostemp(name, flags);

	assert_return_code(fd, errno);
	assert_ok(unlink(name));
	fill(bytes(data, length), seed);
	assert_int_equal(write(fd, data, length), length);
	assert_ok(munmap(data, length));
	return fd;
}

struct span bytes(const void *addr, size_t length)
{
	return (struct span){ .addr = (uintptr_t)addr, .length = length };
}

uint32_t scribble(void *addr, size_t length)
{
	uint32_t seed = fresh_seed();

	fill(bytes(addr, length), seed);
	return seed;
}

void expect_zeroes(const uint8_t *addr, size_t length)
{
	for (size_t i = 0; i < length; i++)
		require(!addr[i], "byte %zu is %#x, not zero", i, addr[i]);
}

struct ibv_mr *enrol(void *addr, size_t length)
{
	uint32_t seed = scribble(addr, length);
	struct ibv_mr *mr = created(ibv_reg_mr(self->pd, addr, length, FULL_ACCESS));

	expect_pattern(bytes(addr, length), seed);
	return mr;
}

void withdraw(struct ibv_mr *mr, uint32_t seed)
{
	struct span range = bytes(mr->addr, mr->length);

	assert_ok(ibv_dereg_mr(mr));
	expect_pattern(range, seed);
}

uint32_t exchange(const struct ibv_mr *mr)
{
	struct span theirs = ep_span(peer, 0, mr->length), ours = mr_span(mr, 0, mr->length);

	transfer(peer, IBV_WR_RDMA_READ, theirs, ours);
	return transfer(peer, IBV_WR_RDMA_WRITE, theirs, ours);
}

static bool has_threads(void)
{
	struct stat status;

	assert_ok(stat("/proc/self/task", &status));
	return status.st_nlink > 3;
}

void round_trip(void *addr, size_t length, bool moved)
{
	struct ibv_mr *mr = enrol(addr, length);

	expect_moved(addr, length, moved);
	withdraw(mr, exchange(mr));
	expect_moved(addr, length, moved && has_threads());
}

struct mapping {
	uintptr_t start, end;
	unsigned long inode;
	bool moved;
};

/* False for a line that does not begin a mapping. */
static bool parse_mapping(const char *line, struct mapping *mapping)
{
	char *rest;
	uintptr_t start = strtoul(line, &rest, 16);

	if (*rest != '-')
		return false;
	mapping->start = start;
	mapping->end = strtoul(rest + 1, &rest, 16);
	mapping->moved = rest[4] == 's' && strstr(rest, "/memfd:softhca-pages");
	rest += strcspn(rest, ":");
	mapping->inode = strtoul(rest + strcspn(rest, " "), NULL, 10);
	return true;
}

/* Counts the moved pages in a range, and tells the inode that they are on. */
static size_t find_moved(const void *addr, size_t length, unsigned long *inode)
{
	uintptr_t start = (uintptr_t)addr / PAGE * PAGE,
		  end = roundup((uintptr_t)addr + length, PAGE);
	FILE *maps = created(fopen("/proc/self/maps", "r"));
	struct mapping mapping;
	char line[PATH_MAX];
	size_t moved = 0;

	while (fgets(line, sizeof(line), maps)) {
		if (parse_mapping(line, &mapping) && mapping.moved && mapping.start < end &&
		    start < mapping.end) {
			moved += MIN(end, mapping.end) - MAX(start, mapping.start);
			*inode = mapping.inode;
		}
	}
	fclose(maps);
	return moved / PAGE;
}

size_t moved_pages(const void *addr, size_t length)
{
	unsigned long inode;

	return find_moved(addr, length, &inode);
}

void expect_moved(const void *addr, size_t length, bool moved)
{
	uintptr_t start = roundup((uintptr_t)addr, PAGE),
		  end = ((uintptr_t)addr + length) / PAGE * PAGE;
	size_t pages = end > start ? (end - start) / PAGE : 0;
	size_t found = moved ? moved_pages((void *)start, pages * PAGE) : moved_pages(addr, length);

	require(found == (moved ? pages : 0) && (pages || !moved),
		"%zu of %zu pages are moved; expected %s", found, pages, moved ? "all" : "none");
}

bool has_vm_flag(const void *addr, const char *flag)
{
	FILE *smaps = created(fopen("/proc/self/smaps", "r"));
	struct mapping mapping = {};
	char line[PATH_MAX];
	bool found = false;

	while (fgets(line, sizeof(line), smaps))
		if (!parse_mapping(line, &mapping) && mapping.start <= (uintptr_t)addr &&
		    (uintptr_t)addr < mapping.end && !strncmp(line, "VmFlags:", strlen("VmFlags:")))
			found = strstr(line + strlen("VmFlags:"), flag);
	fclose(smaps);
	return found;
}

int page_file(void)
{
	unsigned long inode;
	struct dirent *entry;
	struct stat status;
	DIR *descriptors;
	int fd = -1;

	if (!find_moved(self->buffer, PAGE, &inode))
		return -1;
	descriptors = created(opendir("/proc/self/fd"));
	while ((entry = readdir(descriptors)))
		if (!fstatat(dirfd(descriptors), entry->d_name, &status, 0) &&
		    S_ISREG(status.st_mode) && status.st_ino == inode)
			fd = MAX(fd, (int)strtol(entry->d_name, NULL, 10));
	closedir(descriptors);
	assert_int_not_equal(fd, -1);
	return fd;
}

size_t page_file_bytes(void)
{
	struct stat status = {};
	int fd = page_file();

	if (fd >= 0)
		assert_ok(fstat(fd, &status));
	return status.st_blocks * S_BLKSIZE;
}

static void *count(void *arg)
{
	struct counter *counter = arg;

	while (!counter->halt) {
		++*counter->word;
		counter->increments++;
	}
	return NULL;
}

void expect_progress(struct counter *counter)
{
	uint64_t before = counter->increments;

	wait_until(counter->increments > before);
}

struct counter *start_counter(void *word)
{
	struct counter *counter = (struct counter *)map_pages(PAGE);

	counter->word = word;
	*counter->word = 0;
	assert_ok(pthread_create(&counter->thread, NULL, count, counter));
	expect_progress(counter);
	return counter;
}

void stop_counter(struct counter *counter)
{
	expect_progress(counter);
	counter->halt = true;
	assert_ok(pthread_join(counter->thread, NULL));
	assert_int_equal(*counter->word, counter->increments);
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

void start_idle_thread(void)
{
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, idle, NULL));
}
