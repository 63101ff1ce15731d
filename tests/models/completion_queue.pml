/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * transport/queue/cq.[ch] and cq_consumer.[ch]: many producers, parking, skipping and repair.
 *
 * Producer 0 is a reader that may die at any step. Any producer may stop at any step: each poll
 * that finds nothing is judged at once, without waiting for the producers to move. Memory is
 * sequentially consistent, positions do not wrap, and nothing is staged.
 *
 * Switches that break it:
 *   NO_ANNOUNCEMENT   a producer that overlaps another does not raise "claimed"
 *   EARLY_HINT        the tail hint is stored before the entry is published
 *   NO_SKIPPING       producers claim a parked slot
 *   PARKED_FIRST      the consumer looks at parked positions before the head
 *   NO_SPARE          parking does not add to the producers' room
 *   NO_REPAIR         the driver leaves a dead reader's slot unpublished
 *   CLAIM_READ_FIRST  the repair reads the claim before the entry
 */
#include "mishap.pml"

bit overwritten, out_of_order, withheld, false_overrun, slot_leaked, misjudged, lost;

/* The test gives CAPACITY, MAX_PARKED, and how many entries each producer has. */
#ifndef ENTRIES_2
#define ENTRIES_2 0
#endif
#define SIZE (CAPACITY + MAX_PARKED)
#define PRODUCERS 3
#define NOBODY PRODUCERS
#define VOID 255

#define slot(position) ((position) % SIZE)
#define is_published(position) (sequence[slot(position)] == (position) + 1)

/* A claim is one more than the position, above the parked flag, above the owner. */
#define PARKED 4
#define make_claim(position, rest) (((position) + 1) << 3 | (rest))
#define claim_sequence(claim) ((claim) >> 3)
#define claim_owner(claim) ((claim) & 3)
#ifdef NO_SKIPPING
#define must_skip(claim) false
#else
#define must_skip(claim) ((claim) & PARKED)
#endif

byte tail, room_limit, head, spare, claimed;
byte claims[SIZE], sequence[SIZE], content[SIZE];
byte parked[MAX_PARKED], parked_count;

mtype = { idle, claiming, completing };
mtype phase = idle;
byte cq_position;
bit dead;

/* For the checks only. */
byte published[PRODUCERS], delivered[PRODUCERS], occupied;
bit in_use[SIZE], reader_has_published;

#define undelivered \
	(published[0] > delivered[0] || published[1] > delivered[1] || published[2] > delivered[2])

inline record(new_phase)
{
	if
	:: _pid == 0 -> phase = new_phase; cq_position = (new_phase == idle -> 0 : position)
	:: else
	fi
}

inline announce_overlap()
{
	d_step { claimed = (position > claimed -> position : claimed) }
}

/* shca_cq_claim_at() */
inline claim_at()
{
	d_step { record(claiming) };
	d_step {
		if
		:: claims[slot(position)] == old ->
			claims[slot(position)] = make_claim(position, _pid);
			forbid(overwritten, in_use[slot(position)]);
			in_use[slot(position)] = true;
			occupied++;
			won = true
		:: else
		fi;
		old = 0
	};
	d_step { record((won -> completing : idle)) }
}

/* shca_cq_claim_slowly(), whose first round does all that the fast path does. */
inline claim()
{
	d_step { hint = tail; position = hint };
	do
	:: d_step { !won; limit = room_limit };
		if
		:: position >= limit ->
			d_step { limit = head; was_full = occupied >= CAPACITY };
			d_step { limit = limit + CAPACITY + spare };
			room_limit = limit
		:: else
		fi;
		atomic {
			old = claims[slot(position)];
			if
			:: claim_sequence(old) > position ->
				position = claim_sequence(old); old = 0; limit = 0; was_full = 0
			:: claim_sequence(old) <= position && position >= limit ->
				forbid(false_overrun, !was_full);
				old = 0; limit = 0; was_full = 0;
				break
			:: else -> limit = 0; was_full = 0; goto attempt
			fi
		};
		goto again;
attempt:
		if
		:: d_step {
			must_skip(old);
			if
			:: claims[slot(position)] == old ->
				claims[slot(position)] = make_claim(position, old & 7)
			:: else
			fi;
			old = 0
		}
		:: !must_skip(old) -> claim_at()
		fi;
again:
	:: won -> break
	od
}

inline publish()
{
	d_step {
		content[slot(position)] = _pid << 4 | published[_pid];
		sequence[slot(position)] = position + 1;
		published[_pid]++;
		reader_has_published = reader_has_published || _pid == 0
	}
}

active [PRODUCERS] proctype producer() provided (_pid != 0 || !dead)
{
	byte hint, position, limit, old;
	bit won, was_full;

	do
	:: published[_pid] < (_pid == 0 -> ENTRIES_0 : (_pid == 1 -> ENTRIES_1 : ENTRIES_2)) &&
	   occupied <= CAPACITY ->
		claim();
		if
		:: won ->
#ifndef NO_ANNOUNCEMENT
			if
			:: position != hint -> announce_overlap()
			:: else
			fi;
#endif
#ifdef EARLY_HINT
			tail = position + 1;
			publish()
#else
			publish();
			tail = position + 1
#endif
		:: else
		fi;
		d_step {
			record(idle);
			reader_has_published = reader_has_published && _pid != 0;
			won = false; position = 0; hint = 0
		}
	od
}

inline pass_hole()
{
	d_step {
		/* No producer can change this claim: its next lap is beyond the limit. */
		if
		:: (claims[slot(head)] & PARKED) || claim_owner(claims[slot(head)]) == NOBODY
		:: else ->
			if
			:: parked_count == MAX_PARKED -> waiting = true
			:: else ->
				claims[slot(head)] = claims[slot(head)] | PARKED;
				parked[parked_count] = head;
				parked_count++;
#ifndef NO_SPARE
				spare = spare + (spare < MAX_PARKED)
#endif
			fi
		fi
	};
	if
	:: waiting -> break
	:: else -> head++
	fi
}

inline look_at_head()
{
	do
	:: d_step { is_published(head); found = true; oldest = head }; break
	:: !is_published(head) ->
		if
		:: head < claimed -> pass_hole()
		:: else -> break
		fi
	od
}

inline look_at_parked()
{
	i = parked_count;
	do
	:: d_step {
		i > 0;
		i--;
		if
		:: is_published(parked[i]) -> oldest = parked[i]; found = true
		:: else
		fi
	}
	:: i == 0 -> break
	od
}

/* shca_cq_peek_past_holes() */
inline peek()
{
#ifdef PARKED_FIRST
	look_at_parked();
	if
	:: !found -> look_at_head()
	:: else
	fi
#else
	look_at_head();
	look_at_parked()
#endif
}

inline deliver(entry)
{
	if
	:: entry != VOID ->
		forbid(out_of_order, (entry & 15) != delivered[entry >> 4]);
		delivered[entry >> 4]++
	:: else
	fi;
	entry = 0
}

inline unpark()
{
	claims[slot(oldest)] = make_claim(claim_sequence(claims[slot(oldest)]) - 1, NOBODY);
	parked_count--;
	for (i : 0 .. MAX_PARKED - 1) {
		if
		:: i >= parked_count -> parked[i] = 0
		:: i < parked_count && parked[i] >= oldest -> parked[i] = parked[i + 1]
		:: else
		fi
	};
	i = 0
}

#define may_have_entries (is_published(head) || head < claimed || parked_count > 0)

active proctype consumer()
{
	byte oldest, i;
	bit found, owed, waiting;

	do
	:: d_step { may_have_entries || undelivered; owed = undelivered };
		peek();
		atomic {
			if
			:: found ->
				deliver(content[slot(oldest)]);
				in_use[slot(oldest)] = false;
				occupied--;
				if
				:: oldest == head -> head++
				:: else -> unpark()
				fi
			:: else -> forbid(withheld, owed && !waiting)
			fi;
			found = false; owed = false; waiting = false; oldest = 0
		}
	od
}

#ifdef MORTAL
/* shca_cq_repair() */
active proctype driver()
{
	byte position, old;
	bit seen;

	d_step { phase != idle; dead = true; position = cq_position };
#ifdef CLAIM_READ_FIRST
	old = claims[slot(position)];
	seen = is_published(position);
#else
	seen = is_published(position);
	old = claims[slot(position)];
#endif
	if
	:: seen || claim_owner(old) != 0 || claim_sequence(old) <= position ->
		forbid(misjudged, reader_has_published != (phase == completing))
	:: else ->
		forbid(misjudged, reader_has_published);
#ifndef NO_REPAIR
		announce_overlap();
		d_step { content[slot(position)] = VOID; sequence[slot(position)] = position + 1 };
		tail = position + 1
#endif
	fi;
	forbid(slot_leaked, in_use[slot(position)] && claim_owner(claims[slot(position)]) == 0 &&
			    claim_sequence(claims[slot(position)]) > position &&
			    !is_published(position))
}
#endif

active proctype judge()
{
	timeout;
	forbid(lost, occupied > 0 || delivered[1] < ENTRIES_1 || delivered[2] < ENTRIES_2)
}
