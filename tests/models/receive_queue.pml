/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * transport/queue/rq.[ch] and rq_poster.h with many takers: holding, passing, giving back, skipping and
 * repair. It is an SRQ, or with DATAGRAM a UD queue. Each receive completes once, with its own
 * contents. Reader 0 may give up, die or stop for good at any step; reader 1 may give up. The
 * driver has a message for every receive that is left, and keeps trying.
 *
 * Switches that break it:
 *   PLAIN_HOLD         a taker stores its name without comparing
 *   NO_POSITION        a taker compares the holder's owner and not its position
 *   NO_SKIPPING        the poster reuses a slot that has not been polled
 *   NO_PASSING         takers wait for a held entry
 *   NO_RETURNED        giving back does not raise "returned"
 *   RETURNED_IF_HELD   the repair raises it only if the reader still held the entry
 *   NO_REPAIR          the driver leaves a dead reader's entry held
 */
#include "mishap.pml"

bit completed_twice, wrong_contents, stranded;

/* The test gives RECEIVES, and how many times each reader tries. */
#define CAPACITY 2
#define SIZE (2 * CAPACITY)
#define READERS 2
#define DRIVER READERS
#define NOBODY 3

#define slot(position) ((position) % SIZE)
#define poster_has_reached(position) (reached[slot(position)] > (position))
#define make_holder(position, owner) ((position) << 2 | (owner))
#define is_free(position) (holder[slot(position)] == make_holder(position, NOBODY))

byte head, returned;
byte reached[SIZE], holder[SIZE], contents[SIZE];

/* The poster's own. A note is the number of the slot's outstanding receive, or 0. */
byte note[SIZE], posted, retired;

/* Reader 0's record. "completing" stands for what shca_cq_repair() finds out. */
mtype = { idle, receiving, completing };
mtype phase = idle;
byte rq_position;
bit halted, dead;

inline record(new_phase)
{
	if
	:: me == 0 -> phase = new_phase; rq_position = (new_phase == idle -> 0 : position)
	:: else
	fi
}

inline finish()
{
	d_step { head = (head == position -> head + 1 : head) }
}

inline give_back(owner)
{
	d_step {
		held = holder[slot(position)] == make_holder(position, owner);
		if
		:: held -> holder[slot(position)] = make_holder(position, NOBODY)
		:: else
		fi
	};
#if defined(RETURNED_IF_HELD)
	returned = returned + held
#elif !defined(NO_RETURNED)
	returned++
#endif
}

/* Publishes the completion. The poll comes at once, which is when it can do most harm. */
inline complete()
{
	d_step {
		forbid(completed_twice, !note[slot(position)]);
		forbid(wrong_contents, note[slot(position)] != copy);
		note[slot(position)] = 0;
		retired++;
		record(completing)
	};
	finish()
}

inline hold()
{
	d_step { copy = contents[slot(position)]; record(receiving) };
	d_step {
#if defined(PLAIN_HOLD)
		held = true;
#elif defined(NO_POSITION)
		held = (holder[slot(position)] & 3) == NOBODY;
#else
		held = is_free(position);
#endif
		if
		:: held -> holder[slot(position)] = make_holder(position, me)
		:: else
		fi
	}
}

#if defined(NO_PASSING)
#define must_wait (holder[slot(position)] >> 2 == position)
#elif defined(DATAGRAM)
/* The driver's patience runs out. */
#define must_wait (holder[slot(position)] >> 2 == position && me != DRIVER)
#else
#define must_wait false
#endif

/* The loop of shca_rq_peek_among_takers() */
inline peek_at_head()
{
	do
	:: position = head;
		if
		:: !poster_has_reached(position) -> break
		:: else
		fi;
		if
		:: d_step { is_free(position); found = true }; break
		:: !is_free(position) && must_wait -> break
		:: else -> finish()
		fi
	od
}

inline forget()
{
	d_step { record(idle); position = 0; copy = 0; found = false; held = false }
}

active [READERS] proctype reader() provided (_pid != 0 || !halted)
{
	byte me = _pid, tries = (_pid == 0 -> TRIES_0 : TRIES_1), position, copy;
	bit found, held;

	do
	:: d_step { tries > 0 && !returned; tries-- };
		peek_at_head();
		if
		:: found -> hold()
		:: else
		fi;
		if
		:: held -> complete()
		:: held -> give_back(me)
		:: else
		fi;
		forget()
	od
}

inline find_oldest_free()
{
	do
	:: d_step {
		i < SIZE;
		other = holder[i] >> 2;
		if
		:: is_free(other) && slot(other) == i && poster_has_reached(other) &&
		   (!found || other < position) ->
			position = other;
			found = true
		:: else
		fi;
		other = 0;
		i++
	}
	:: d_step { i == SIZE; i = 0; found = found && position <= head }; break
	od
}

inline repair()
{
	d_step { dead = false; position = rq_position };
	if
	:: phase == completing -> finish()
#ifndef NO_REPAIR
	:: phase == receiving -> give_back(0)
#endif
	:: else
	fi
}

#ifdef NO_PASSING
#define has_work (poster_has_reached(head) && (is_free(head) || holder[slot(head)] >> 2 != head))
#else
#define has_work poster_has_reached(head)
#endif

active proctype driver()
{
	byte me = DRIVER, position, copy, other, i;
	bit found, held;

	do
	:: dead -> repair(); forget()
	:: returned || has_work ->
		if
		:: d_step { returned; returned-- }; find_oldest_free()
		:: else
		fi;
		if
		:: !found -> peek_at_head()
		:: else
		fi;
		if
		:: found -> hold()
		:: else
		fi;
		if
		:: held -> complete()
		:: else
		fi;
		forget()
	od
}

active proctype poster()
{
	byte position;

	do
	:: posted < RECEIVES && posted - retired < CAPACITY ->
#ifndef NO_SKIPPING
		do
		:: note[slot(position)] ->
			d_step { reached[slot(position)] = position + 1; position++ }
		:: else -> break
		od;
#endif
		atomic {
			posted++;
			note[slot(position)] = posted;
			contents[slot(position)] = posted;
			holder[slot(position)] = make_holder(position, NOBODY)
		};
		d_step { reached[slot(position)] = position + 1; position++ }
	od
}

active proctype judge()
{
	bit stopped;

	if
	:: d_step { phase != idle; halted = true; dead = true }
	:: d_step { phase != idle; halted = true; stopped = true }
	:: timeout
	fi;
	timeout;
	/* A stopped reader keeps one receive to itself. */
	forbid(stranded, retired + (stopped && phase == receiving) < RECEIVES)
}
