/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The memory window, of either type, of an endpoint of this process. */
#ifndef TESTS_SUPPORT_WINDOW_H
#define TESTS_SUPPORT_WINDOW_H

#include "tests/support/span.h"

/* Posts a signalled bind with wr_id 0, and returns the range with the window's new key. */
struct span post_bind(struct endpoint *ep, struct ibv_mr *mr, struct span range,
		      unsigned int access);

/* Binds the window to part of the endpoint's buffer, and waits for that to succeed. */
struct span bind_window(struct endpoint *ep, struct span range, unsigned int access);

/* Posts, likewise, an empty bind for type 1 and a local invalidation for type 2. */
void post_withdrawal(struct endpoint *ep);

void dealloc_window(struct endpoint *ep);

#endif
