/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * shca_cq_arm(), shca_cq_fire() and the driver's watch. The consumer never sleeps for good over a
 * completion whose producer is running, though producer 0 may stop for good at any step.
 *
 * Switches that break it:
 *   NO_BARRIER   a producer reads the arming straight after publishing
 *   PLAIN_ARM    the consumer arms with a plain store
 *   NO_WATCH     a producer that finds "firing" does nothing
 *   PLAIN_FIRE   a producer starts firing without comparing
 *   PLAIN_CLEAR  "firing" is cleared whatever has happened since
 *   NO_COUNT     armings are not counted, so one firing can clear another
 */
#include "mishap.pml"

#define PRODUCERS 2
#define CONSUMER PRODUCERS
#define THREADS 3
/* Word 0 and word 1 count each producer's published entries. */
#define ARMED_WORD 2
#define WORDS 3
#include "store_buffer.pml"

bit overslept, needless_event;

#define ENTRIES 2

#define ARMED 2
#define FIRING 3
#define FIRING_WATCHED 4
#define armed memory[ARMED_WORD]
#define state_of(word) ((word) & 7)
#define count_of(word) ((word) & ~7)
#define is_firing(word) (state_of(word) >= FIRING)

#ifdef NO_COUNT
#define next_arming ARMED
#else
#define next_arming (count_of(armed) + 8 + ARMED)
#endif

byte events, polled[PRODUCERS];
byte watched_arming;
bit watching, stopped[PRODUCERS];

/* For the checks only. */
byte events_sent, armings, watches;

inline send_event()
{
	events++;
	events_sent++;
	forbid(needless_event, events_sent > armings + watches)
}

inline swap(expected, value)
{
	d_step {
		drained(me);
		swapped = armed == (expected);
		armed = (swapped -> (value) : armed)
	}
}

/* shca_env_wake() in the driver */
inline ask_for_watch()
{
	d_step { watched_arming = count_of(armed); watching = true }
}

inline fire()
{
#ifndef NO_BARRIER
	full_barrier(me);
#endif
	do
	:: old = armed;
		if
		:: state_of(old) == FIRING ->
#ifndef NO_WATCH
			ask_for_watch();
			swap(old, count_of(old) | FIRING_WATCHED);
#endif
			break
		:: state_of(old) == ARMED ->
#ifdef PLAIN_FIRE
			d_step { armed = count_of(old) | FIRING; swapped = true };
#else
			swap(old, count_of(old) | FIRING);
#endif
			if
			:: swapped ->
				d_step { send_event() };
#ifdef PLAIN_CLEAR
				armed = count_of(old);
#else
				swap(count_of(old) | FIRING, count_of(old));
				if
				:: !swapped -> swap(count_of(old) | FIRING_WATCHED, count_of(old))
				:: else
				fi;
#endif
				break
			:: else
			fi
		:: else -> break
		fi
	od
}

active [PRODUCERS] proctype producer() provided (!stopped[_pid - THREADS])
{
	byte me = _pid - THREADS, published, old;
	bit swapped;

	do
	:: published < ENTRIES ->
		d_step { store(me, me, published + 1); published++ };
		fire();
		atomic { old = 0; swapped = false }
	:: else -> break
	od
}

active proctype consumer()
{
	do
	::
#ifdef PLAIN_ARM
		d_step { store(CONSUMER, ARMED_WORD, next_arming); armings++ };
#else
		d_step { armed = next_arming; armings++ };
#endif
		polled[0] = memory[0];
		polled[1] = memory[1];
		d_step { events > 0; events-- }
	od
}

/* finish_stalled_wake(). A firing that it misses between its two swaps has ended. */
active proctype watch()
{
	do
	:: d_step {
		watching;
		watching = false;
		if
		:: is_firing(armed) && count_of(armed) == watched_arming ->
			armed = watched_arming;
			watches++;
			send_event()
		:: else
		fi;
		watched_arming = 0
	}
	od
}

active proctype judge()
{
	if
	:: stopped[0] = true
	:: skip
	fi;
	timeout;
	forbid(overslept, polled[1] < memory[1] || (!stopped[0] && polled[0] < memory[0]))
}
