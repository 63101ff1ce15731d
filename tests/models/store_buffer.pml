/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Memory in which a thread's stores may take effect after its later loads, for each of
 * THREADS. Loads read memory[] itself, so a thread must not load a word that it may have buffered.
 */
byte memory[WORDS];
chan buffer[THREADS] = [2] of { byte, byte };

#define drained(thread) (len(buffer[thread]) == 0)

inline store(thread, word, value)
{
	buffer[thread] ! word, value
}

inline full_barrier(thread)
{
	drained(thread)
}

inline exchange(thread, word, value)
{
	d_step { drained(thread); memory[word] = value }
}

/* It goes on when its thread is stopped or dead. */
active [THREADS] proctype cache()
{
	byte word, value;

	do
	:: d_step { buffer[_pid] ? word, value; memory[word] = value; word = 0; value = 0 }
	od
}
