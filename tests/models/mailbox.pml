/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * providers/softhca/mailbox/ and the driver's readers.c. Two readers raise a word, each through the
 * mailbox or else through the driver. The owner may stop for ever, anywhere. Every request takes
 * effect once, and ends unless it is in doubt. Each ordering here comes from a swap, so there are no store buffers.
 *
 * With ATOMICS the requests add one. Otherwise only the first reader WRITEs, with rising values.
 * With REVOKED that reader may stop too, and no byte changes once its key has been revoked.
 *
 * Switches that break it:
 *   CHECK_FIRST    the owner looks at the request before it enters its critical section
 *   NO_WAIT        a reader that has withdrawn does not wait for the owner
 *   NO_RECALL      it waits, but does not have the owner evicted
 *   NO_SERIAL      all requests have the same state word
 *   ANYONE_SLEEPS  a reader marks the owner as asleep without holding the mailbox
 *   NO_LOCK        the driver's atomics ignore the owner's
 *   NO_REPAIR      the driver does not answer for an evicted owner
 *   NO_DOUBT       a driver that cannot see the owner's program counter takes the store for not made
 *   HANDLER_SLEEPS a signal handler that withdraws its thread's request marks the owner as asleep
 *   NO_EPOCH       the owner does not compare the reader's epoch with the current one
 */
#include "mishap.pml"

#define ASLEEP 0
#define READY 1
#define POSTED(serial) (4 * (serial) + 4)
#define WITHDRAWN(word) ((word) / 4 * 4 + 1)
#define IN_DOUBT(word) ((word) / 4 * 4 + 2)
#define is_posted(word) ((word) > READY && (word) % 4 == 0)
#define is_in_doubt (state % 4 == 2)

#define NOT_DONE 0
#define DONE 1
#define AT_STORE 2

#define OPEN 0
#define CLOSED 1
#define REPAIRED 2

#define IDLE 0
#define BY_OWNER 1
#define BY_DRIVER 2

#define REQUESTS 2

bit repeated_or_lost, misordered, stranded, written_after_revocation;

byte memory, epoch;

/* The mailbox. */
byte state = READY, serial, value, answer, reader_epoch;
bit held;

/* The owner's record. */
bit serving;
bit past_store; /* its program counter */
byte gate, phase, original, request, note;
#define is_serving (serving && gate != REPAIRED)

bit recalled, in_driver;

/* For the checks only. */
byte finished, added;
bit revoked, reader_evicted;

/* Nothing happens once the gate is closed. */
#define through_gate(action) d_step { if :: gate == OPEN -> action :: else fi }

inline write(new)
{
	forbid(misordered, new < memory);
	forbid(repeated_or_lost, new == memory);
	forbid(written_after_revocation, revoked);
	memory = new
}

/* The driver may or may not be able to see where the owner is. */
inline repair(sees)
{
	if
	:: request && state / 4 == request / 4 ->
		if
#ifndef NO_DOUBT
		:: note == AT_STORE && !sees -> state = IN_DOUBT(request)
#endif
#ifndef NO_REPAIR
		:: note == DONE || note == AT_STORE && sees && past_store ->
			answer = original;
			state = READY;
			request = 0
#endif
		:: else -> state = WITHDRAWN(request); request = 0
		fi
	:: else -> request = 0
	fi;
	phase = (phase == BY_OWNER -> IDLE : phase)
}

#define noted(store) \
	through_gate(note = AT_STORE); \
	through_gate(store; past_store = true; done = true); \
	d_step { note = done; past_store = false }

inline serve_atomic()
{
	d_step { locked = gate == OPEN && phase == IDLE; phase = (locked -> BY_OWNER : phase) };
	if
	:: locked ->
		through_gate(original = memory);
		noted(memory = original + 1);
		through_gate(phase = IDLE);
		through_gate(answer = original)
	:: else
	fi;
	locked = false
}

inline serve()
{
#ifdef NO_EPOCH
	current = true;
#else
	current = reader_epoch == epoch;
#endif
	if
#ifndef CHECK_FIRST
	:: state != word
#endif
	:: else ->
		note = NOT_DONE;
		through_gate(request = word);
		if
		:: !current
		:: else ->
#ifdef ATOMICS
			serve_atomic()
#else
			noted(write(loaded))
#endif
		fi;
		through_gate(state = (done -> READY : (state == word -> WITHDRAWN(word) : state)));
		through_gate(request = 0)
	fi
}

bit owner_stopped;

active proctype owner() provided (!owner_stopped)
{
	byte word, loaded;
	bit current, locked, done;

	do
	:: d_step { state == ASLEEP; state = READY }
	:: d_step { is_posted(state); word = state; loaded = value };
		serving = true;
		serve();
		d_step {
			if
			:: gate != OPEN -> repair(false)
			:: else
			fi;
			gate = OPEN;
			serving = false;
			word = 0;
			loaded = 0;
			current = 0;
			done = 0
		}
	od
}

active proctype stop_owner()
{
	owner_stopped = true
}

active proctype evict_owner()
{
	do
	:: d_step { recalled && serving && gate == OPEN; recalled = false; gate = CLOSED }
	:: d_step { gate == CLOSED; repair(true); gate = REPAIRED }
	:: d_step { gate == CLOSED; repair(false); gate = REPAIRED }
	od
}

inline recall()
{
	if
	:: state == READY || !is_serving
#ifndef NO_RECALL
	:: is_serving -> recalled = true; d_step { !is_serving; recalled = false }
#endif
	fi
}

inline ask()
{
	d_step { !held; held = true };
	d_step {
#ifndef NO_SERIAL
		serial++;
#endif
		value = count;
		reader_epoch = 0
	};
	state = POSTED(serial);
	/* Its patience may end at any time. */
	d_step { state = (is_posted(state) -> WITHDRAWN(state) : state) };
#ifndef NO_WAIT
	recall();
	!is_in_doubt;
#endif
#ifdef HANDLER_SLEEPS
	d_step { state = (state == READY -> READY : ASLEEP) };
#endif
	served = state == READY;
	if
	:: served -> got = answer
	:: else -> state = ASLEEP
	fi;
	held = false
}

/* The driver's atomic is a read and a write. It tries again for as long as the owner has the lock. */
inline by_driver()
{
#ifdef ATOMICS
#ifndef NO_LOCK
	do
	:: d_step { phase == IDLE; phase = BY_DRIVER }; break
	:: d_step { phase == BY_OWNER && gate == OPEN && !recalled; recalled = true }
	od;
#else
	d_step { !in_driver; in_driver = true };
#endif
	got = memory;
	d_step { memory = got + 1; in_driver = false; phase = (phase == BY_DRIVER -> IDLE : phase) }
#else
	d_step { if :: !reader_evicted -> write(count) :: else fi }
#endif
}

/* A reader does so when it finds itself on the owner's CPU. */
inline mark_asleep()
{
#ifndef ANYONE_SLEEPS
	d_step { !held; held = true };
#endif
	d_step { state = (state == READY -> ASLEEP : state) };
#ifndef ANYONE_SLEEPS
	held = false
#endif
}

proctype reader(byte requests)
{
	byte count, got;
	bit served;

	do
	:: count == requests -> break
	:: else ->
		count++;
		if
		:: ask()
		:: mark_asleep()
		:: skip
		fi;
		if
		:: !served -> by_driver()
		:: else
		fi;
		d_step {
#ifdef ATOMICS
			forbid(repeated_or_lost, added & 1 << got);
			added = added | 1 << got;
#endif
			served = false;
			got = 0
		}
	od;
	finished++
}

init
{
	atomic {
		run reader(REQUESTS);
#ifdef ATOMICS
		run reader(1)
#else
		finished++
#endif
	};
#ifdef REVOKED
	epoch++;
	reader_evicted = true;
	recall();
	!is_serving;
	revoked = true;
#else
	timeout;
	forbid(stranded, finished < 2 && !is_in_doubt);
#ifdef ATOMICS
	forbid(repeated_or_lost, finished == 2 && memory != REQUESTS + 1)
#else
	forbid(misordered, finished == 2 && memory != REQUESTS)
#endif
#endif
}
