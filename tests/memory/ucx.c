// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UCX's hooks replace libc's memory calls, and its sbrk() makes the system call itself. */
#include <dlfcn.h>
#include <malloc.h>

#include "tests/memory/fixture.h"

#define UCM_EVENT_VM_UNMAPPED (1 << 17)

typedef void handler(int event, void *details, void *argument);

static int unmappings;

static void count_unmapping(int event, void *details, void *argument)
{
	unmappings++;
}

static void install_hooks(void)
{
	void *ucs = created(dlopen("libucs.so.0", RTLD_NOW));
	int8_t (*set_handler)(int events, int priority, handler *function, void *argument) =
		created(dlsym(ucs, "ucm_set_event_handler"));

	assert_ok(set_handler(UCM_EVENT_VM_UNMAPPED, 0, count_unmapping, NULL));
	unmappings = 0;
}

static void a_heap_that_shrinks_leaves_nothing_behind(void)
{
	size_t in_use = page_file_bytes();
	uint8_t *volatile below, *block, *top;
	struct ibv_mr *mr;

	install_hooks();
	assert_true(mallopt(M_MMAP_MAX, 0));
	/* Once it is free, small allocations go there and not above the block. */
	below = created(malloc(SIZE));
	block = created(malloc(64 * SIZE));
	free(below);
	top = block + 32 * SIZE - (uintptr_t)block % PAGE;
	mr = enrol(top, SIZE);
	expect_moved(top, SIZE, moves());
	start_idle_thread();
	assert_ok(ibv_dereg_mr(mr));
	free(block);
	malloc_trim(0);
	assert_true((uint8_t *)sbrk(0) <= top);
	assert_true(unmappings);
	assert_int_equal(page_file_bytes(), in_use);
}

int main(void)
{
	const struct CMUnitTest tests[] = { SCENARIO(a_heap_that_shrinks_leaves_nothing_behind) };

	return RUN_TESTS(tests);
}
