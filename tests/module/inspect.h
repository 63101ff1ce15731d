/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the kernel says about a process's mappings of the device, and about pinned pages. */
#ifndef TESTS_MODULE_INSPECT_H
#define TESTS_MODULE_INSPECT_H

#include "tests/support/harness.h"

#define PAGE (4 * KIB)
#define MAX_MAPPINGS 32

struct mapping {
	uint8_t *start;
	size_t length;
	uint64_t offset;
	bool writable;
};

struct mappings {
	unsigned int count;
	struct mapping at[MAX_MAPPINGS];
};

/* Taken before an endpoint's first request, they are its own queues and nothing else. */
struct mappings device_mappings(const struct endpoint *ep);

/* NULL if there is none at that mmap offset. */
const struct mapping *find_mapping(const struct mappings *mappings, uint64_t offset);

/* How many of the endpoint's mappings are not among those that it had before. */
unsigned int count_new_mappings(const struct endpoint *ep, const struct mappings *before);

/* The process's VmPin, and the pages that anything on the machine has pinned. */
long bytes_charged(const struct endpoint *ep);
long pages_pinned(void);

/* The bytes in a line of /proc/meminfo, such as "VmallocUsed:". */
long kernel_memory(const char *label);

/* As RUN_TESTS(), but each test also fails if it leaves a page pinned. */
#define RUN_MODULE_TESTS(tests) (demand_unpinning(tests, COUNT_OF(tests)), RUN_TESTS(tests))
void demand_unpinning(struct CMUnitTest *tests, size_t count);

#endif
