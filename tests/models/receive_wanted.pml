/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The receive queue's "wanted" flag: shca_rq_post() and shca_rq_take_wanted() against a driver
 * that has a message for each receive. It never goes on waiting once one has been posted.
 *
 * Switches that break it:
 *   PLAIN_POST       the poster publishes with a plain store
 *   PLAIN_WANT       the driver sets the flag with a plain store
 *   NO_SECOND_LOOK   the driver waits straight after setting the flag
 *   CLEAR_AFTER_RING the poster rings first, and then clears the flag
 */
#include "mishap.pml"

#define POSTER 0
#define DRIVER 1
#define THREADS 2
#define REACHED 0
#define WANTED 1
#define WORDS 2
#include "store_buffer.pml"

bit overslept;

#define RECEIVES 3

byte head;
bit rung;

active proctype poster()
{
	byte position;

	for (position : 1 .. RECEIVES) {
#ifdef PLAIN_POST
		store(POSTER, REACHED, position);
#else
		exchange(POSTER, REACHED, position);
#endif
		if
		:: memory[WANTED] ->
#ifdef CLEAR_AFTER_RING
			rung = true;
			exchange(POSTER, WANTED, false)
#else
			exchange(POSTER, WANTED, false);
			rung = true
#endif
		:: else
		fi
	}
}

/* wait_for_receive() */
active proctype driver()
{
	bit was_wanted;

	do
	:: memory[REACHED] > head -> head++
	:: else ->
#ifdef PLAIN_WANT
		d_step {
			was_wanted = memory[WANTED] || !drained(DRIVER);
			store(DRIVER, WANTED, true)
		};
#else
		d_step { was_wanted = memory[WANTED]; memory[WANTED] = true };
#endif
		if
#ifndef NO_SECOND_LOOK
		:: !was_wanted
#endif
		:: else -> d_step { rung; rung = false }
		fi
	od
}

active proctype judge()
{
	timeout;
	forbid(overslept, head < RECEIVES)
}
