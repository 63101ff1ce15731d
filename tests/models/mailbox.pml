/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * providers/softhca/mailbox/ and the driver's readers.c. Two readers raise a word, each through the
 * mailbox or else through the driver. The owner may stop for ever, anywhere. Every request ends, and
 * takes effect once. Each ordering here comes from a swap, so there are no store buffers.
 *
 * With ATOMICS the requests add one. Otherwise only the first reader WRITEs, with rising values.
 * With SIBLING another of the owner's contexts serves an atomic on the same word.
 * With REVOKED that reader may stop too, and no byte changes once its key has been revoked.
 *
 * Switches that break it:
 *   CHECK_FIRST    the owner looks at the request before it enters its critical section
 *   NO_WAIT        a reader that has withdrawn does not wait for the owner
 *   NO_RECALL      it waits, but does not have the owner evicted
 *   NO_SERIAL      all requests have the same state word
 *   ANYONE_SLEEPS  a reader marks the owner as asleep without holding the mailbox
 *   NO_LOCK        the driver's atomics ignore the owner's
 *   NO_REPAIR      the driver does not finish an evicted owner's atomic
 *   NO_NOTE        the owner does not note what came of its swap
 *   NO_OWN_LOCK    the owner's contexts serve atomics at the same time
 *   NO_LATE_ANSWER an evicted owner does not answer for a copy that it has finished
 *   HANDLER_SLEEPS a signal handler that withdraws its thread's request marks the owner as asleep
 *   NO_EPOCH       the owner does not compare the reader's epoch with the current one
 */
#include "mishap.pml"

#define ASLEEP 0
#define READY 1
#define POSTED(serial) (2 + 2 * (serial))
#define WITHDRAWN(word) ((word) | 1)
#define is_posted(word) ((word) > READY && (word) % 2 == 0)

#define OPEN 0
#define CLOSED 1
#define REPAIRED 2

#define IDLE 0
#define BY_OWNER 1
#define BY_DRIVER 2

#define REQUESTS 2

bit repeated_or_lost, misordered, stranded, written_after_revocation, guessed;

byte memory, epoch;

/* The mailbox. */
byte state = READY, serial, value, answer, reader_epoch;
bit held;

/* The owner's record. */
bit serving, swapped, in_atomic;
byte gate, phase, original, request;
#define is_serving (serving && gate != REPAIRED)

bit recalled, in_driver;

/* For the checks only. */
byte finished, added, by_sibling;
byte seen; /* the last WRITE that the owner's program has been able to act on */
bit revoked, reader_evicted;

/* Nothing happens once the gate is closed. */
#define through_gate(action) d_step { if :: gate == OPEN -> action :: else fi }

inline write(new)
{
	forbid(misordered, new < memory);
	forbid(repeated_or_lost, new == seen);
	forbid(written_after_revocation, revoked);
	memory = new
}

inline repair()
{
#ifndef NO_REPAIR
	if
	:: request && gate != REPAIRED && (state == request || state == WITHDRAWN(request)) ->
		memory = (!swapped && memory == original -> original + 1 : memory);
		answer = original;
		state = READY
	:: else
	fi;
#endif
	request = 0;
	swapped = false;
	phase = (phase == BY_OWNER -> IDLE : phase)
}

inline serve_atomic()
{
	d_step { locked = gate == OPEN && phase == IDLE; phase = (locked -> BY_OWNER : phase) };
	if
	:: locked ->
		through_gate(original = memory);
		through_gate(request = word);
		through_gate(memory = original + 1; done = true);
#ifndef NO_NOTE
		d_step { request = (done -> word : 0); swapped = done };
#endif
		through_gate(answer = original);
		through_gate(state = READY);
		through_gate(request = 0; swapped = false);
		through_gate(phase = IDLE)
	:: else
	fi;
	locked = false
}

inline answer_copy()
{
	if
	:: d_step { done && gate == OPEN; state = READY }
#ifndef NO_LATE_ANSWER
	:: done && gate != OPEN ->
		d_step { state = (state == word || state == WITHDRAWN(word) -> READY : state) }
	:: !done
#else
	:: gate != OPEN
#endif
	fi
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
		if
		:: !current -> d_step { state = (state == word -> WITHDRAWN(word) : state) }
		:: else ->
#ifdef ATOMICS
			serve_atomic()
#else
			through_gate(write(loaded); done = true);
			answer_copy()
#endif
		fi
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
		in_atomic = true;
		serving = true;
		serve();
		d_step {
#ifdef ATOMICS
			/* The program's other threads are running again, and may change the word. */
			forbid(guessed, gate == CLOSED && request && !swapped);
#else
			/* After a repair, the reader may already be making the copy again. */
			seen = (done && gate != REPAIRED -> loaded : seen);
#endif
			if
			:: gate != OPEN -> repair()
			:: else
			fi;
			gate = OPEN;
			serving = false;
			word = 0;
			loaded = 0;
			current = 0;
			done = 0
		};
		in_atomic = false
	od
}

#ifdef SIBLING
/* The driver's lock covers its context too. */
active proctype sibling()
{
	d_step {
#ifndef NO_OWN_LOCK
		!in_atomic &&
#endif
		phase != BY_DRIVER;
		forbid(repeated_or_lost, added & 1 << memory);
		added = added | 1 << memory;
		memory++;
		by_sibling++
	}
}
#endif

active proctype stop_owner()
{
	owner_stopped = true
}

active proctype evict_owner()
{
	do
	:: d_step { recalled && serving && gate == OPEN; recalled = false; gate = CLOSED }
	:: d_step { gate == CLOSED; repair(); gate = REPAIRED }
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
	forbid(stranded, finished < 2);
#ifdef ATOMICS
	forbid(repeated_or_lost, memory != REQUESTS + 1 + by_sibling)
#else
	forbid(misordered, memory != REQUESTS)
#endif
#endif
}
