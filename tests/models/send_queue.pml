/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Send queue ownership: providers/softhca/direct/direct.c against drivers/common/engine/send_queue.c. Each packet
 * of each request runs once and in order, and none is left behind, though the poster may stop posting
 * after any request.
 *
 * Switches that break it:
 *   PLAIN_EXTEND     the poster raises the count with a plain store
 *   PLAIN_GIVE       the driver returns or offers the queue with a plain store
 *   PLAIN_TAKE       the poster takes an offered queue with a plain store
 *   PLAIN_TAKE_BACK  the driver takes it back with a plain store
 *   EXTEND_OFFER     the poster adds to an offered queue, and does not take it
 *   NO_TAKE_BACK     an offer never ends
 *   LATE_PROGRESS    the poster stores the head and the offset after the doorbell
 *   NO_RING          the poster does not ring
 *   DEAF_POSTER      the poster does not ring a driver that listens
 */
#include "mishap.pml"

bit misordered, stranded;

#define REQUESTS 4
#define PACKETS 2

#define PROVIDER 0
#define DRIVER 1
#define OFFERED 2
#define LISTENING 3
#define make_doorbell(owner, tail) ((owner) << 4 | (tail))
#define owner_of(doorbell) ((doorbell) >> 4)
#define tail_of(doorbell) ((doorbell) & 15)

byte doorbell;
/* Progress stands for the head and the offset together, and counts packets. */
byte recorded_progress;
bit rung, scheduled, listening;

/* For the checks only. */
byte posted, packets_run;

inline run_chunk()
{
	d_step {
		forbid(misordered, progress != packets_run || progress >= posted * PACKETS);
		packets_run++;
		progress++
	}
}

inline swap(value)
{
	d_step {
		swapped = doorbell == seen;
		doorbell = (swapped -> value : doorbell)
	}
}

inline overwrite(value)
{
	d_step { swapped = true; doorbell = value }
}

inline hand_over()
{
#ifdef LATE_PROGRESS
	doorbell = make_doorbell(DRIVER, posted);
	recorded_progress = progress;
#else
	recorded_progress = progress;
	doorbell = make_doorbell(DRIVER, posted);
#endif
	d_step { owns = false; progress = posted * PACKETS };
#ifndef NO_RING
	rung = true
#endif
}

inline take_back_or_extend()
{
	do
	:: seen = doorbell;
		if
		:: owner_of(seen) == PROVIDER -> swapped = true
		:: owner_of(seen) == DRIVER || owner_of(seen) == LISTENING ->
#ifdef PLAIN_EXTEND
			overwrite(make_doorbell(DRIVER, posted))
#else
			swap(make_doorbell(DRIVER, posted))
#endif
		:: owner_of(seen) == OFFERED ->
#if defined(PLAIN_TAKE)
			overwrite(make_doorbell(PROVIDER, 0))
#elif defined(EXTEND_OFFER)
			swap(make_doorbell(OFFERED, posted));
			seen = make_doorbell(DRIVER, 0)
#else
			swap(make_doorbell(PROVIDER, 0))
#endif
		fi;
		if
		:: swapped -> break
		:: else
		fi
	od;
	if
	:: owner_of(seen) == PROVIDER -> owns = true
	:: owner_of(seen) == DRIVER -> progress = posted * PACKETS
	:: owner_of(seen) == LISTENING ->
		progress = posted * PACKETS;
#ifndef DEAF_POSTER
		rung = true
#endif
	:: owner_of(seen) == OFFERED -> progress = recorded_progress; owns = true
	fi
}

active proctype poster()
{
	byte progress, seen;
	bit owns = true, swapped;

	do
	:: posted < REQUESTS ->
		if
		:: posted++
		:: posted + 2 <= REQUESTS -> posted = posted + 2
		fi;
		if
		:: !owns -> take_back_or_extend()
		:: else
		fi;
		do
		:: owns && progress < posted * PACKETS -> run_chunk()
		:: owns && progress < posted * PACKETS -> hand_over()
		:: else -> break
		od
	:: break
	od
}

inline take_queue()
{
	seen = doorbell;
	if
	:: owner_of(seen) == OFFERED ->
#ifdef PLAIN_TAKE_BACK
		overwrite(make_doorbell(DRIVER, tail_of(seen)))
#else
		swap(make_doorbell(DRIVER, tail_of(seen)))
#endif
	:: else -> swapped = owner_of(seen) == DRIVER
	fi;
	if
	:: swapped -> progress = recorded_progress; owns = true
	:: else
	fi
}

inline give_queue(owner)
{
	recorded_progress = progress;
#ifdef PLAIN_GIVE
	overwrite(make_doorbell(owner, tail_of(seen)));
#else
	swap(make_doorbell(owner, tail_of(seen)));
#endif
	owns = !swapped
}

/* shca_sender_run() */
inline take_turn()
{
	listening = false;
	if
	:: !owns -> take_queue()
	:: else
	fi;
	do
	:: owns ->
		seen = doorbell;
		if
		:: progress == tail_of(seen) * PACKETS -> give_queue(PROVIDER)
		:: progress == tail_of(seen) * PACKETS ->
			/* The acknowledgements may never come. */
			swap(make_doorbell(LISTENING, tail_of(seen)));
			if
			:: swapped -> listening = true; break
			:: else
			fi
		:: else -> run_chunk()
		fi
	:: owns && progress % PACKETS == 0 ->
		seen = doorbell;
		give_queue(OFFERED);
#ifdef NO_TAKE_BACK
		scheduled = owns;
#else
		scheduled = true;
#endif
		break
	:: owns -> scheduled = true; break
	:: else -> break
	od
}

active proctype driver()
{
	byte progress, seen;
	bit owns, swapped;

	do
	:: d_step { rung; rung = false; scheduled = scheduled || !owns || listening }
	:: d_step { scheduled; scheduled = false }; take_turn(); atomic { seen = 0; swapped = 0 }
	od
}

/* The driver also looks at a queue for reasons of its own, such as a change of state. */
active proctype other_cause()
{
	scheduled = true
}

active proctype judge()
{
	timeout;
	forbid(stranded, packets_run < posted * PACKETS)
}
