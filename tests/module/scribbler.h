/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A process that fills its own queues and doorbells with garbage, and rings. */
#ifndef TESTS_MODULE_SCRIBBLER_H
#define TESTS_MODULE_SCRIBBLER_H

#include "tests/module/inspect.h"

/* In memory that is shared with the test. */
struct scribbler_progress {
	_Atomic unsigned int steps;
	_Atomic unsigned int answered; /* steps in which the driver ran a request to its end */
};

struct scribbler_plan {
	uint32_t seed;
	struct ibv_qp_attr link;
	struct span target; /* what the other end has granted */
	struct scribbler_progress *progress;
};

/* For peer_start(). It never returns, since the provider could not go on with such queues. */
void scribble_forever(struct endpoint *ep, void *plan);

#endif
