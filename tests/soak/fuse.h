/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A signal from outside mostly finds its victim asleep. A fuse is the victim's own timer, lit as
 * it starts on an activity and set to a share of what that usually takes, so it strikes in the
 * middle on a machine of any speed.
 */
#ifndef TESTS_SOAK_FUSE_H
#define TESTS_SOAK_FUSE_H

#include <stdatomic.h>
#include <stdint.h>

enum activity {
	OPENING,
	CONNECTING,
	POSTING,
	POLLING,
	SERVING,
	RETIRING,
	CLOSING,
	WAITING,
	ACTIVITIES
};

extern const char *const activity_names[ACTIVITIES];

struct durations {
	atomic_ullong usual_ns[ACTIVITIES];
};

struct fuse {
	enum activity activity;
	unsigned int passes; /* occurrences of the activity that it lets go by */
	double share;
	atomic_int signal; /* set last, and 0 once it is lit */

	_Atomic enum activity current;
};

/* These are for the victim. */
void fuse_init(struct fuse *fuse, struct durations *durations);
void begin(enum activity activity);

/* For a worker that has run out of things to do. */
void light_fuse_now(void);

#endif
