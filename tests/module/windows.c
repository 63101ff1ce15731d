// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A window, the mapping of a peer's region, gives no more than the region and ends with it. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/module/region.h"

#define SIZE (16 * PAGE)
#define LARGE MIB
#define ROUNDS 4

enum source {
	WRITABLE_MEMORY,
	UNTOUCHED_MEMORY, /* the kernel's shared page of zeroes, until someone writes */
	READ_ONLY_FILE,
};

enum ending {
	DEREGISTER,
	KILL_OWNER,
};

static const uint8_t *map_source(struct endpoint *self, enum source source)
{
	const uint8_t *memory;
	int fd;

	if (source == WRITABLE_MEMORY) {
		fill(ep_span(self, 0, SIZE), fresh_seed());
		return self->buffer;
	}
	fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	assert_return_code(fd, errno);
	memory = mmap(NULL, SIZE, PROT_READ,
		      source == READ_ONLY_FILE ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
	assert_ptr_not_equal(memory, MAP_FAILED);
	close(fd);
	return memory;
}

static void try_to_write(struct endpoint *reader, void *arg)
{
	const struct mapping *window = arg;
	int fd = open("/proc/self/mem", O_RDWR | O_CLOEXEC);

	assert_int_equal(mprotect(window->start, window->length, PROT_READ | PROT_WRITE), -1);
	assert_int_equal(errno, EACCES);
	/* A debugger's writes ignore the protection of ordinary mappings. */
	assert_return_code(fd, errno);
	assert_int_equal(pwrite(fd, "x", 1, (off_t)(uintptr_t)window->start), -1);
	close(fd);
}

static struct span window_span(struct endpoint *reader, struct mapping window)
{
	return (struct span){ reader, (uintptr_t)window.start, .length = window.length };
}

static void read_only_region_is_never_writable(void **state)
{
	struct pair p = connected_pair();
	const uint8_t *memory = map_source(p.self, TEST_PARAMETER(state));
	const struct span local = ep_span(p.peer, 0, SIZE);
	const struct span region = register_instead(
		(struct span){ p.self, (uintptr_t)memory, .length = SIZE }, IBV_ACCESS_REMOTE_READ);
	const uint64_t word = load_word(region);
	struct mapping window;

	perform(p.peer, IBV_WR_RDMA_READ, local, region);
	assert_int_equal(load_word(local), word);

	window = ask_mapping(p.peer, region);
	window.writable = true;
	assert_int_not_equal(try_map(p.peer, &window), 0);
	window.writable = false;
	assert_ok(try_map(p.peer, &window));
	assert_int_equal(load_word(window_span(p.peer, window)), word);
	ep_call(p.peer, try_to_write, &window, sizeof(window));

	fill(local, BLANK);
	assert_int_not_equal(try_copy(local, region, 0), 0);
	perform_expecting(p.peer, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, local, region);
	assert_int_equal(load_word(region), word);
}

static void read_only_memory_cannot_be_registered_for_writing(void **state)
{
	struct endpoint *self = ep_open();
	struct span region = { self, (uintptr_t)map_source(self, TEST_PARAMETER(state)),
			       .length = SIZE };

	assert_int_equal(try_register(&region, IBV_ACCESS_LOCAL_WRITE), EFAULT);
}

static struct mapping open_window(struct endpoint *reader, struct span region)
{
	struct mapping window;

	transfer(reader, IBV_WR_RDMA_WRITE, ep_span(reader, 0, 8), subspan(region, 0, 8));
	window = ask_mapping(reader, region);
	assert_ok(try_map(reader, &window));
	return window;
}

static void try_to_grow(struct endpoint *reader, void *arg)
{
	const struct mapping *window = arg;

	assert_ptr_equal(
		mremap(window->start, window->length, window->length + PAGE, MREMAP_MAYMOVE),
		MAP_FAILED);
}

static void window_ends_with_the_last_page_of_its_region(void **state)
{
	struct pair p = connected_pair();
	struct mapping window =
		open_window(p.peer, register_instead(ep_span(p.self, PAGE, PAGE), FULL_ACCESS));

	assert_int_equal(window.length, PAGE);
	ep_call(p.peer, try_to_grow, &window, sizeof(window));
	window.length += PAGE;
	assert_int_not_equal(try_map(p.peer, &window), 0);
}

/* Unlike the provider, this announces no critical section, so the driver does not wait for it. */
static void write_until_halted(struct endpoint *reader, void *arg)
{
	const struct mapping *window = arg;

	while (!peer_should_halt(reader))
		memset(window->start, 1, window->length);
}

/* The memory is shared, so that the test sees it both before and after its owner's end. */
static void window_is_revoked_in_mid_copy(void **state)
{
	uint8_t *memory =
		mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct endpoint *owner = ep_spawn(), *reader = ep_spawn();
	const struct span here = { .addr = (uintptr_t)memory, .length = LARGE };
	struct mapping window;

	assert_ptr_not_equal(memory, MAP_FAILED);
	ep_connect(owner, reader);
	window = open_window(
		reader,
		register_instead((struct span){ owner, here.addr, .length = LARGE }, FULL_ACCESS));
	peer_start(reader, write_until_halted, &window, sizeof(window));
	wait_until(((volatile uint8_t *)memory)[LARGE - 1] == 1);

	if (TEST_PARAMETER(state) == KILL_OWNER)
		peer_kill(owner);
	else
		ep_dereg_buffer(owner);
	wait_until(pages_pinned() == reader->config.size / PAGE);
	memset(memory, BLANK_BYTE, LARGE);
	peer_halt(reader, NULL, 0);

	assert_int_not_equal(load_word(window_span(reader, window)), load_word(here));
	fill(window_span(reader, window), 1);
	expect_pattern(here, BLANK);
	assert_int_not_equal(try_map(reader, &window), 0);
	assert_ok(munmap(memory, LARGE));
}

static void stream_until_failure(struct endpoint *reader, void *request)
{
	do
		assert_ok(try_post_request(reader, *(struct request *)request));
	while (wait_completion(reader).status == IBV_WC_SUCCESS);
}

static void sender_outlives_its_target(void **state)
{
	struct endpoint *reader = ep_spawn(.size = LARGE);
	struct request write = { IBV_WR_RDMA_WRITE, .local = ep_span(reader, 0, LARGE) };

	store_word(write.local, 1);
	for (int round = 0; round < ROUNDS; round++) {
		struct endpoint *owner = ep_spawn(.size = LARGE);
		struct ibv_qp_attr impatient = link_attr(reader, owner);

		impatient.timeout = 10;
		ep_set_state(reader, IBV_QPS_RESET);
		ep_bring_up(reader, impatient, IBV_QPS_RTS);
		ep_bring_up(owner, link_attr(owner, reader), IBV_QPS_RTS);
		write.remote = ep_span(owner, 0, LARGE);
		peer_start(reader, stream_until_failure, &write, sizeof(write));
		wait_until(load_word(write.remote) == 1);
		peer_kill(owner);
		peer_join(reader, NULL, 0);
		expect_state(reader, IBV_QPS_ERR);
	}
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST_WITH(read_only_region_is_never_writable, WRITABLE_MEMORY),
		TEST_WITH(read_only_region_is_never_writable, UNTOUCHED_MEMORY),
		TEST_WITH(read_only_region_is_never_writable, READ_ONLY_FILE),
		TEST_WITH(read_only_memory_cannot_be_registered_for_writing, UNTOUCHED_MEMORY),
		TEST_WITH(read_only_memory_cannot_be_registered_for_writing, READ_ONLY_FILE),
		TEST(window_ends_with_the_last_page_of_its_region),
		TEST_WITH(window_is_revoked_in_mid_copy, DEREGISTER),
		TEST_WITH(window_is_revoked_in_mid_copy, KILL_OWNER),
		TEST(sender_outlives_its_target),
	};

	return RUN_MODULE_TESTS(tests);
}
