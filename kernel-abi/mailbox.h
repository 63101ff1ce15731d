/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A context's mailbox, in which a reader asks the owner for a copy or an atomic in memory that is
 * not mapped. It follows the reader vectors. docs/internals/mailbox.md has the rules.
 */
#ifndef SHCA_ABI_MAILBOX_H
#define SHCA_ABI_MAILBOX_H

#include "queues.h"

/* The low bits of the state word. Above them is the request's serial number, or the owner's CPU. */
enum shca_mailbox_state {
	SHCA_MAILBOX_ASLEEP, /* the owner has not polled since a request went unserved */
	SHCA_MAILBOX_WRITE,
	SHCA_MAILBOX_READ,
	SHCA_MAILBOX_ATOMIC,
	/* A WRITE or READ whose data the owner has the kernel copy, from or to the reader. */
	SHCA_MAILBOX_LONG_WRITE,
	SHCA_MAILBOX_LONG_READ,

	/* A poll has nothing to do in these. */
	SHCA_MAILBOX_READY = 8, /* and any request has been served */
	SHCA_MAILBOX_WITHDRAWN,
	SHCA_MAILBOX_IN_DOUBT, /* only the owner, which is evicted, can tell whether it has served
				*/
};

#define SHCA_MAILBOX_STATE_BITS 4

#define SHCA_MAILBOX_INLINE 40
#define SHCA_MAILBOX_BUFFER 8192

struct shca_mailbox_request {
	__u32 state;
	__u32 length;
	__aligned_u64 addr; /* in the owner */
	__aligned_u64 section; /* the reader's */
	union {
		__u8 data[SHCA_MAILBOX_INLINE];
		struct {
			__aligned_u64 reader_addr;
			__u32 reader_context;
		};
		struct {
			__aligned_u64 compare_add;
			__aligned_u64 swap;
			__aligned_u64 original;
			__u32 key;
			__u8 opcode;
		};
	};
};
SHCA_ASSERT_SIZE(shca_mailbox_request, SHCA_LINE);

/* A processor fetches lines in pairs, so an unused line follows each that is in use. */
struct shca_mailbox {
	struct shca_mailbox_request request;
	__u32 reserved0[16];

	/* The readers'. */
	__u32 holder; /* one more than a reader's index */
	__u32 serial;
	__u32 credit; /* the nanoseconds that being served has lately saved */
	__u32 skips; /* how many requests are to pass the mailbox by */
	__u32 next_skips;
	__u32 reserved1[27];

	/* The owner's note on the last store of a WRITE or an atomic. See util/restartable.h. */
	__aligned_u64 note;
	__u32 reserved2[30];

	__u8 buffer[SHCA_MAILBOX_BUFFER]; /* for data that does not fit in the request */
};
SHCA_ASSERT_OFFSET(shca_mailbox, holder, 2 * SHCA_LINE);
SHCA_ASSERT_OFFSET(shca_mailbox, buffer, 6 * SHCA_LINE);

#endif
