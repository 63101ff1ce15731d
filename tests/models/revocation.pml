/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * transport/queue/epoch.h and drivers/common/verbs/readers.c. The driver revokes two keys, perhaps both at
 * once, while a reader writes through either for as long as it likes. No byte changes once a
 * revocation has returned, and the reader holds one up for one step at most. The epoch wraps on the
 * way.
 *
 * Switches that break it:
 *   PLAIN_BEGIN   the reader announces its critical section with a plain store
 *   PLAIN_EPOCH   the driver starts the epoch with a plain store
 *   EPOCH_FIRST   the driver starts the epoch before it withdraws the key
 *   CHECK_FIRST   the reader checks the key before it renews its critical section
 *   NO_RENEWAL    the reader keeps its first section word
 */
#include "mishap.pml"

#define READER 0
#define DRIVER 1
#define THREADS 2
/* Word 0 and word 1 say that a key has been withdrawn, and the next two are the keys' memory. */
#define KEYS 2
#define DATA KEYS
#define EPOCH 4
#define SECTION 5
#define WORDS 6
#include "store_buffer.pml"

bit written_after_revocation, starved;

#define EPOCH_MASK 7
#define FIRST_EPOCH (EPOCH_MASK - 1)
#define SECTION_TAG 8
#define predates(section, epoch, latest) \
	((((section) - (epoch)) & EPOCH_MASK) > (((latest) - (epoch)) & EPOCH_MASK))

/* The driver's own. */
byte epoch = FIRST_EPOCH, key_epoch[KEYS];
bit waiting[KEYS];

/* For the checks only. */
bit revoked[KEYS];
byte steps_awaited[KEYS];

#define is_awaited(key) (waiting[key] && drained(DRIVER) && predates(section, key_epoch[key], epoch))

inline begin()
{
	section = SECTION_TAG | memory[EPOCH];
#ifdef PLAIN_BEGIN
	store(READER, SECTION, section)
#else
	exchange(READER, SECTION, section)
#endif
}

inline renew()
{
#ifdef NO_RENEWAL
	skip
#else
	if
	:: d_step { section != (SECTION_TAG | memory[EPOCH]); section = SECTION_TAG | memory[EPOCH] };
		exchange(READER, SECTION, section)
	:: else
	fi
#endif
}

inline write()
{
	d_step {
		store(READER, DATA + key, true);
		steps_awaited[0] = steps_awaited[0] + is_awaited(0);
		steps_awaited[1] = steps_awaited[1] + is_awaited(1);
		forbid(starved, steps_awaited[0] > 1 || steps_awaited[1] > 1)
	}
}

proctype reader()
{
	byte section;
	bit key, live;

	do
	:: begin();
		do
		:: if
			:: key = 0
			:: key = 1
			fi;
			live = !memory[key];
#ifdef CHECK_FIRST
			renew();
#endif
			if
			:: live -> write()
			:: else -> break
			fi;
#ifndef CHECK_FIRST
			renew()
#endif
		:: break
		od;
		store(READER, SECTION, 0)
	od
}

inline start_epoch()
{
	epoch = (epoch + 1) & EPOCH_MASK;
#ifdef PLAIN_EPOCH
	store(DRIVER, EPOCH, epoch)
#else
	exchange(DRIVER, EPOCH, epoch)
#endif
}

/* shca_mr_destroy(), up to its first EAGAIN */
inline withdraw(key)
{
#ifdef EPOCH_FIRST
	start_epoch();
	exchange(DRIVER, key, true);
#else
	store(DRIVER, key, true);
	start_epoch();
#endif
	d_step { key_epoch[key] = epoch; waiting[key] = true }
}

inline finish(key)
{
	d_step {
		waiting[key] && !(memory[SECTION] && predates(memory[SECTION], key_epoch[key], epoch));
		memory[DATA + key] = false;
		revoked[key] = true;
		waiting[key] = false
	}
}

proctype driver()
{
	byte next;

	do
	:: next < KEYS -> withdraw(next); next++
	:: finish(0)
	:: finish(1)
	od
}

#define is_damaged(key) (revoked[key] && memory[DATA + key])

init
{
	atomic { memory[EPOCH] = FIRST_EPOCH; run reader(); run driver() };
	is_damaged(0) || is_damaged(1);
	forbid(written_after_revocation, true)
}
