/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Ranges of memory in any process of the test, and the patterns that fill them. */
#ifndef TESTS_SUPPORT_SPAN_H
#define TESTS_SUPPORT_SPAN_H

#include "tests/support/endpoint.h"

/* A seed names a pattern. An endpoint's buffer starts BLANK, whose byte is in no other pattern. */
#define BLANK 0
#define BLANK_BYTE 0xee
#define GUARD_SIZE 64

struct span {
	struct endpoint *owner; /* NULL stands for this process */
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
	uint32_t rkey;
};

/* Part of an endpoint's buffer, of a region of this process, or of another span. Not checked. */
struct span ep_span(struct endpoint *ep, int64_t offset, uint32_t length);
struct span mr_span(const struct ibv_mr *mr, int64_t offset, uint32_t length);
struct span subspan(struct span span, int64_t offset, uint32_t length);

struct ibv_sge span_sge(struct span span);

/* A seed that this process has not used before. */
uint32_t fresh_seed(void);

/* The pattern starts afresh at the span's first byte. */
void fill(struct span span, uint32_t seed);
void expect_pattern(struct span span, uint32_t seed);

/* Also checks that the GUARD_SIZE bytes on each side are blank. */
void expect_guarded(struct span span, uint32_t seed);

/* The span's first eight bytes, in host order. */
void store_word(struct span span, uint64_t value);
uint64_t load_word(struct span span);

#endif
