/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An endpoint in the kernel, steered through consumer.ko. */
#ifndef TESTS_MODULE_KERNEL_END_H
#define TESTS_MODULE_KERNEL_END_H

#include "tests/module/consumer/commands.h"
#include "tests/module/inspect.h"

struct kernel_end {
	int fd;
	struct consumer_setup setup;
	struct endpoint as_peer; /* only its info, for link_attr() */
	uint8_t *buffer;
};

/* The arguments are consumer_setup fields. The first is on softhca1, and the second on softhca0. */
#define kernel_open(...) kernel_open_setup((struct consumer_setup){ __VA_ARGS__ })
struct kernel_end *kernel_open_setup(struct consumer_setup setup);

#define KERNEL_TEST(function) cmocka_unit_test_teardown(function, close_all_ends)
#define KERNEL_TEST_WITH(function, parameter)                                                     \
	{                                                                                         \
		.name = #function "(" #parameter ")", .test_func = (function),                    \
		.teardown_func = close_all_ends, .initial_state = (void *)(uintptr_t)(parameter), \
	}
int close_all_ends(void **state);

/* Returns 0 or an errno. */
int kernel_command(struct kernel_end *end, unsigned long command, void *data);

/* Both go by way of RESET. */
void kernel_connect(struct kernel_end *end, struct endpoint *peer);
void kernel_connect_kernel(struct kernel_end *a, struct kernel_end *b);

/* Part of the buffer: for fill() and its kin, and for requests, with the local DMA key. */
struct span kernel_view(const struct kernel_end *end, uint32_t offset, uint32_t length);
struct span kernel_span(const struct kernel_end *end, uint32_t offset, uint32_t length);

/* A send or, with CONSUMER_WR_RECV, a receive. The arguments are the fields of a request. */
#define kernel_try_post(end, ...) \
	kernel_try_post_pieces(end, (struct request){ .opcode = __VA_ARGS__ }, 1)
#define kernel_post(end, ...) assert_ok(kernel_try_post(end, __VA_ARGS__))
#define kernel_post_recv(end, span, wr_id) kernel_post(end, CONSUMER_WR_RECV, span, .id = (wr_id))
int kernel_try_post_pieces(struct kernel_end *end, struct request request, uint32_t pieces);

struct consumer_completion kernel_expect(struct kernel_end *end, uint64_t id,
					 enum ibv_wc_status status);
void kernel_expect_event(struct kernel_end *end, enum ibv_event_type type);

/* Posts one request, whose id must be 0, and waits for it to end with that status. */
#define kernel_perform_expecting(end, status, ...) \
	({                                         \
		kernel_post(end, __VA_ARGS__);     \
		kernel_expect(end, 0, status);     \
	})
#define kernel_perform(end, ...) kernel_perform_expecting(end, IBV_WC_SUCCESS, __VA_ARGS__)

/* Maps, and returns what a registration would then make of it. The page size defaults to 4 KiB. */
struct span kernel_map(struct kernel_end *end, struct consumer_mapping *mapping);

/* Posts the registration of what was last mapped into the region, signalled and with the id 0. */
int kernel_try_register(struct kernel_end *end, uint32_t region, struct span mapped,
			uint32_t access);

/* Maps one fragment into the region, registers it, and waits for that to succeed. */
struct span kernel_register(struct kernel_end *end, uint32_t region, uint32_t offset,
			    uint32_t length, uint32_t access);

/* 1 MiB that starts inside a page, in runs of three adjacent pages that go down through memory. */
struct consumer_mapping scattered_mebibyte(uint32_t first_offset);

/* The fragments hold these bytes, and the rest of the kernel's buffer is blank. */
void expect_scattered(const struct kernel_end *end, const struct consumer_mapping *mapping,
		      const uint8_t *bytes);

#endif
