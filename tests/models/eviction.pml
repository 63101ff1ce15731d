/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * util/restartable.h, shca_evict() and pass_gate(). A reader stores, and has the kernel copy, for
 * as long as it likes, and may be stopped anywhere but in the kernel. The driver evicts it. No byte
 * changes afterwards. The driver's pause stands for a wait until a running reader's access is over.
 *
 * Switches that break it:
 *   NO_RESTART   a reader that was stopped after its look at the gate goes on from there
 *   NO_BARRIER   the reader has no barrier between filling its vector and its look at the gate
 *   NO_SPOILING  the driver leaves the vector alone
 *   SPOIL_FIRST  the driver spoils the vector before it closes the gate
 *   NO_PAUSE     the driver does not pause
 */
#include "mishap.pml"

#define READER 0
#define DRIVER 1
#define THREADS 2
#define CLOSED 0
#define VECTOR_IS_GOOD 1
#define DATA 2
#define WORDS 3
#include "store_buffer.pml"

bit written_after_eviction;

/* For the pause and the check only. */
bit in_access, evicted;

inline store_through_gate()
{
	do
	:: d_step { open = !memory[CLOSED]; in_access = open };
		if
		:: !open -> break
		:: open -> d_step { store(READER, DATA, true); in_access = false }; break
		:: open -> /* stopped */
			d_step { drained(READER); in_access = false };
#ifdef NO_RESTART
			store(READER, DATA, true);
			break
#endif
		fi
	od
}

inline copy_through_gate()
{
	store(READER, VECTOR_IS_GOOD, true);
#ifndef NO_BARRIER
	full_barrier(READER);
#endif
	if
	:: memory[CLOSED]
	:: else ->
		/* The kernel reads the vector once, and then copies. */
		d_step { drained(READER); in_access = memory[VECTOR_IS_GOOD] };
		d_step { memory[DATA] = memory[DATA] || in_access; in_access = false }
	fi
}

active proctype reader()
{
	bit open;

	do
	:: store_through_gate()
	:: copy_through_gate()
	od
}

active proctype driver()
{
#ifdef SPOIL_FIRST
	exchange(DRIVER, VECTOR_IS_GOOD, false);
#endif
	exchange(DRIVER, CLOSED, true);
#if !defined(NO_SPOILING) && !defined(SPOIL_FIRST)
	exchange(DRIVER, VECTOR_IS_GOOD, false);
#endif
	d_step {
#ifndef NO_PAUSE
		!in_access && drained(READER);
#endif
		memory[DATA] = false;
		evicted = true
	}
}

init
{
	evicted && memory[DATA];
	forbid(written_after_eviction, true)
}
