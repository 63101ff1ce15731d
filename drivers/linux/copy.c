// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copies between the caller and a part of a region that it has not mapped. Each step is checked and
 * made under the engine, so none follows a revocation. A process can make a fault last for ever, so
 * faults are taken between the steps.
 */
#include <linux/nospec.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "drivers/common/engine/grant.h"
#include "drivers/linux/verbs.h"
#include "transport/exec/words.h"

#define CHUNK (64U << 10)

/* One load and one store. Returns 0 or -EFAULT. */
#define copy_word(type, far, near, from_peer)                          \
	({                                                             \
		type word;                                             \
		int fault;                                             \
                                                                       \
		if (from_peer) {                                       \
			word = READ_ONCE(*(type *)(far));              \
			fault = put_user(word, (type __user *)(near)); \
		} else {                                               \
			fault = get_user(word, (type __user *)(near)); \
			if (!fault)                                    \
				WRITE_ONCE(*(type *)(far), word);      \
		}                                                      \
		fault;                                                 \
	})

/* Returns how many bytes are left. */
static u32 copy_present(void *far, void __user *near, u32 length, bool from_peer)
{
	switch (length) {
	case sizeof(u16):
		return copy_word(u16, far, near, from_peer) ? length : 0;
	case sizeof(u32):
		return copy_word(u32, far, near, from_peer) ? length : 0;
	case sizeof(u64):
		return copy_word(u64, far, near, from_peer) ? length : 0;
	default:
		/* The variant that may not sleep also leaves the region alone after a fault. */
		return from_peer ? __copy_to_user_inatomic(near, far, length) :
				   __copy_from_user_inatomic(far, near, length);
	}
}

/* Advances the request by about a chunk. Returns how many bytes to fault in, or an error. */
static long step(struct shca_context *context, struct shca_copy_req *req)
{
	struct shca_mr *mr = shca_find_copy_target(context, req);
	bool from_peer = req->flags & SHCA_COPY_FROM_PEER;
	u32 left = 0, done = 0;

	if (!mr || !mr->region.mapping)
		return -EINVAL;
	pagefault_disable();
	while (req->length && done < CHUNK && !left) {
		u32 piece = req->flags & SHCA_COPY_LAST_BYTE_LAST ?
				    shca_next_piece(from_peer ? req->local_addr : req->peer_addr,
						    req->length) :
				    req->length;

		piece = min(piece, CHUNK);
		done += piece;
		/* Pairs with the program that polls the end of a message. */
		smp_wmb();
		left = copy_present(mr->region.mapping + (req->peer_addr - mr->region.addr),
				    u64_to_user_ptr(req->local_addr), piece, from_peer);
		req->peer_addr += piece - left;
		req->local_addr += piece - left;
		req->length -= piece - left;
	}
	pagefault_enable();
	return left;
}

static bool fault_in(const struct shca_copy_req *req, u32 length)
{
	char __user *near = u64_to_user_ptr(req->local_addr);

	return !(req->flags & SHCA_COPY_FROM_PEER ? fault_in_safe_writeable(near, length) :
						    fault_in_readable(near, length));
}

int shca_ib_copy(struct shca_context *context, const struct shca_copy_req *request)
{
	struct shca_copy_req req = *request;

	if (req.flags & ~(SHCA_COPY_FROM_PEER | SHCA_COPY_LAST_BYTE_LAST))
		return -EINVAL;
	if (!access_ok(u64_to_user_ptr(req.local_addr), req.length))
		return -EFAULT;
	barrier_nospec();
	for (;;) {
		long left;

		shca_engine_lock();
		left = step(context, &req);
		shca_engine_unlock();
		if (left < 0 || !req.length)
			return left;
		if (left && !fault_in(&req, left))
			return -EFAULT;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
}
