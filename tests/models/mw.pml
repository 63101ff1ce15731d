/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A memory window of type 2: bind() and unbind() against use(), in transport/exec/mw.c. The owner binds
 * it for one reader's QP after another, always with the same key. Once an invalidation has
 * completed, no reader of that binding writes.
 *
 * Switches that break it:
 *   NO_COUNT        a reader stores its index whatever the count of bindings
 *   NO_SECOND_LOOK  a reader does not check that the record still names it
 *   NO_WAIT         the owner does not look at the reader's critical section
 */
#include "mishap.pml"

#define BINDINGS 3
#define NOBODY 0

bit written_after_invalidation;

bit bound, in_force;
byte qpn, count, user;
bit in_section[3];

#define is_bound_for(me) (bound && qpn == me)

active proctype owner()
{
	byte round, reader;

	for (round : 1 .. BINDINGS) {
		if
		:: qpn = 1
		:: qpn = 2
		fi;
		d_step { count++; user = NOBODY };
		d_step { bound = true; in_force = true };

		bound = false;
		reader = user;
#ifndef NO_WAIT
		reader == NOBODY || !in_section[reader];
#endif
		in_force = false
	}
}

proctype reader(byte me)
{
	byte round, former_count, former_user;

	for (round : 1 .. 2) {
		in_section[me] = true;
		d_step { former_count = count; former_user = user };
		if
		:: former_user != me ->
			if
			:: is_bound_for(me)
			:: else -> goto leave
			fi;
#ifdef NO_COUNT
			user = me
#else
			if
			:: d_step { count == former_count && user == former_user; user = me }
			:: else -> goto leave
			fi
#endif
		:: else
		fi;
		if
		:: is_bound_for(me)
		:: else -> goto leave
		fi;
#if !defined(NO_SECOND_LOOK) && !defined(NO_COUNT)
		if
		:: count == former_count && user == me
		:: else -> goto leave
		fi;
#endif
		forbid(written_after_invalidation, !in_force || qpn != me);
leave:
		in_section[me] = false
	}
}

init {
	atomic { run reader(1); run reader(2) }
}
