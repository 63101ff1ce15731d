// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The reader's half of the mailbox. It waits about as long as the driver would take, plus what
 * earlier requests have saved, and then withdraws its request. So an owner that polls seldom, or
 * never, costs little.
 */
#include "providers/softhca/mailbox/mailbox.h"

/* What the driver takes, roughly. */
#define COPY_NS 1500U
#define ATOMIC_NS 12000U

/* Enough to sit out an interrupt of the owner. */
#define MAX_CREDIT_NS 50000U
#define MAX_SKIPS 1023U

/* The part of that cost for which a reader waits for another to finish. */
#define HOLDER_WAIT_DIVISOR 8

/* An owner that has been serving for this long is stopped, or has lost its CPU. */
#define STALLED_NS SHCA_MILLISECOND

/* Most requests are served before the first look at the clock. */
#define SPINS_PER_LOOK 32

struct asker {
	const struct shca_peer *peer;
	struct shca_mailbox *mailbox;
	u32 word; /* as posted */
	u32 cost;
	u32 spins;
	u32 waited; /* in ns, without counting the spins before the first look */
	u64 last_look;
};

/* The peer that may be copying to or from this thread's buffer. */
static __thread __attribute__((tls_model("initial-exec"))) const struct shca_peer *volatile sharer;

shca_inline bool is_own(const struct shca_peer *peer)
{
	return peer->id == peer->context->driver.id;
}

/* An evicted reader keeps the mailbox, so nothing that it writes there needs its gate. */
shca_inline bool try_to_hold(const struct shca_peer *peer, struct shca_reader *reader)
{
	return shca_reader_cas(reader, &shca_mailbox_of(peer->page)->holder, 0,
			       reader - peer->page->readers + 1);
}

/* Only the holder may, since "ready" can be the answer that it has yet to see. */
shca_outlined static void mark_asleep(const struct shca_peer *peer, struct shca_reader *reader)
{
	struct shca_mailbox *mailbox = shca_mailbox_of(peer->page);

	if (!try_to_hold(peer, reader))
		return;
	shca_store(&mailbox->request.state, SHCA_MAILBOX_ASLEEP);
	shca_store_release(&mailbox->holder, 0);
}

bool shca_owner_polls(const struct shca_peer *peer, struct shca_reader *reader)
{
	struct shca_mailbox *mailbox = shca_mailbox_of(peer->page);
	u32 word = shca_load(&mailbox->request.state), skips = shca_load(&mailbox->skips);

	if (unlikely(skips)) {
		shca_store(&mailbox->skips, skips - 1);
		return false;
	}
	if (unlikely(is_own(peer)))
		return shca_is_owner(peer->context);
	/* It cannot poll while we have its CPU. Its next poll will say where it is then. */
	if (unlikely(word == shca_mailbox_word(sched_getcpu(), SHCA_MAILBOX_READY))) {
		mark_asleep(peer, reader);
		return false;
	}
	return word != SHCA_MAILBOX_ASLEEP;
}

/* One round of waiting. The owner may be waiting for us in the same way, so we serve it. */
shca_inline bool wait_within(struct asker *asker, u32 limit)
{
	struct softhca_context *context = asker->peer->context;
	u64 now;

	if (shca_mailbox_needs_owner(context->mailbox_state))
		shca_serve(context);
	else
		shca_cpu_relax();
	if (likely(++asker->spins % SPINS_PER_LOOK))
		return true;
	now = shca_clock_ns();
	if (asker->last_look)
		asker->waited += min_t(u64, now - asker->last_look, STALLED_NS);
	asker->last_look = now;
	return asker->waited < limit;
}

shca_inline bool wait_for_owner(struct asker *asker)
{
	return wait_within(asker, asker->cost + asker->mailbox->credit);
}

shca_inline bool take(struct asker *asker, const struct shca_peer *peer, struct shca_reader *reader,
		      u32 cost)
{
	struct shca_mailbox *mailbox = shca_mailbox_of(peer->page);

	*asker = (struct asker){ .peer = peer, .mailbox = mailbox, .cost = cost };
	if (!shca_owner_polls(peer, reader))
		return false;
	while (unlikely(!try_to_hold(peer, reader)))
		do
			if (!wait_within(asker, cost / HOLDER_WAIT_DIVISOR))
				return false;
		while (shca_load(&mailbox->holder));
	return true;
}

shca_inline void post(struct asker *asker, const struct shca_reader *reader,
		      enum shca_mailbox_state state, u64 addr, u32 length)
{
	struct shca_mailbox *mailbox = asker->mailbox;

	asker->word = shca_mailbox_word(++mailbox->serial, state);
	shca_store(&mailbox->request.addr, addr);
	shca_store(&mailbox->request.length, length);
	shca_store(&mailbox->request.section, shca_load(&reader->section));
	shca_store_release(&mailbox->request.state, asker->word);
}

shca_inline bool is_posted(const struct asker *asker)
{
	return shca_load_acquire(&asker->mailbox->request.state) == asker->word;
}

shca_inline bool was_served(const struct asker *asker)
{
	return shca_mailbox_state(shca_load_acquire(&asker->mailbox->request.state)) ==
	       SHCA_MAILBOX_READY;
}

/* If the driver has gone, closing the owner's gate is the most that can be done. */
static void await_eviction(const struct shca_peer *peer)
{
	const struct shca_recall_req req = { .peer = peer->id };

	if (shca_repeat(shca_method(peer->context, SHCA_METHOD_RECALL, &req, sizeof(req), NULL, 0)))
		shca_evict(peer->page, SHCA_SERVING_READER, false);
}

/* Returns whether the request was served after all. If not, the owner does no more of it. */
shca_outlined static bool withdraw(const struct shca_peer *peer)
{
	struct shca_mailbox *mailbox = shca_mailbox_of(peer->page);
	const struct asker asker = { .mailbox = mailbox };
	u64 deadline = shca_clock_ns() + STALLED_NS;
	unsigned int spins = 0;

	shca_mailbox_withdraw(mailbox);
	while (!was_served(&asker) &&
	       (shca_owner_is_serving(peer->page) || shca_mailbox_is_in_doubt(peer->page))) {
		if (shca_clock_ns() > deadline) {
			await_eviction(peer);
			break;
		}
		shca_spin(&spins);
	}
	return was_served(&asker);
}

shca_inline bool await_answer(struct asker *asker)
{
	while (is_posted(asker) && wait_for_owner(asker))
		;
	return likely(was_served(asker)) || withdraw(asker->peer);
}

shca_inline void release(const struct asker *asker, bool served)
{
	struct shca_mailbox *mailbox = asker->mailbox;
	u32 allowed = asker->cost + mailbox->credit;

	/* No sooner, since a poll turns this into "ready", which would pass for an answer. */
	if (unlikely(!served))
		shca_store(&mailbox->request.state, SHCA_MAILBOX_ASLEEP);
	if (likely(served) && likely(asker->waited < allowed)) {
		mailbox->credit = min_t(u32, allowed - asker->waited, MAX_CREDIT_NS);
		mailbox->next_skips /= 2;
	} else {
		mailbox->credit = 0;
		shca_store(&mailbox->skips, mailbox->next_skips);
		mailbox->next_skips = min_t(u32, 4 * mailbox->next_skips + 3, MAX_SKIPS);
	}
	shca_store_release(&mailbox->holder, 0);
}

static bool copy_own(const struct shca_peer *peer, struct shca_reader *reader, u64 addr, u8 *near,
		     u32 length, bool reads)
{
	u8 *far = (u8 *)(uintptr_t)addr;

	return shca_is_owner(peer->context) &&
	       shca_move_end(reader, reads ? near : far, reads ? far : near, length);
}

shca_folded bool shca_ask_short_copy(const struct shca_peer *peer, struct shca_reader *reader,
				     u64 addr, u8 *near, u32 length, bool reads)
{
	u8 *data = shca_mailbox_data(shca_mailbox_of(peer->page), length);
	struct asker asker;
	bool served;

	if (unlikely(is_own(peer)))
		return copy_own(peer, reader, addr, near, length, reads);
	if (!take(&asker, peer, reader, COPY_NS))
		return false;
	if (!reads)
		shca_move(data, near, length);
	post(&asker, reader, reads ? SHCA_MAILBOX_READ : SHCA_MAILBOX_WRITE, addr, length);
	served = await_answer(&asker);
	if (served && reads)
		shca_move_end(NULL, near, data, length);
	release(&asker, served);
	return served;
}

/*
 * Each side has the kernel copy a half, at once. Passing the data through shared memory would take
 * each line from one core's cache to the other's, which can be slower than one such copy.
 */
shca_outlined static u32 copy_long(const struct shca_peer *peer, struct shca_reader *reader,
				   const struct shca_copy_req *copy)
{
	struct shca_mailbox_request *request = &shca_mailbox_of(peer->page)->request;
	const bool reads = copy->flags & SHCA_COPY_FROM_PEER;
	const u64 to = reads ? copy->local_addr : copy->peer_addr;
	/* The words at the end of a message land after all the rest. */
	const u32 body = shca_next_piece(to, copy->length);
	struct shca_copy_req own = *copy;
	struct asker asker;
	bool copied, served;

	if (!take(&asker, peer, reader, COPY_NS))
		return 0;
	own.length = ALIGN(to + body / 2, SHCA_LINE) - to;
	own.flags &= ~SHCA_COPY_LAST_BYTE_LAST;
	request->reader_addr = copy->local_addr + own.length;
	request->reader_context = peer->context->driver.id;
	sharer = peer;
	post(&asker, reader, reads ? SHCA_MAILBOX_LONG_READ : SHCA_MAILBOX_LONG_WRITE,
	     copy->peer_addr + own.length, body - own.length);
	copied = !shca_method(peer->context, SHCA_METHOD_COPY, &own, sizeof(own), NULL, 0);
	served = withdraw(peer);
	sharer = NULL;
	release(&asker, served);

	if (!copied || !served)
		return copied ? own.length : 0;
	return shca_ask_short_copy(peer, reader, copy->peer_addr + body,
				   (u8 *)(uintptr_t)copy->local_addr + body, copy->length - body,
				   reads) ?
		       copy->length :
		       body;
}

void shca_withdraw_interrupted(void)
{
	const struct shca_peer *peer = sharer;

	sharer = NULL;
	if (peer)
		withdraw(peer);
}

u32 shca_ask_copy(const struct shca_peer *peer, struct shca_reader *reader,
		  const struct shca_copy_req *copy)
{
	if (copy->length > SHCA_MAILBOX_BUFFER && !is_own(peer))
		return shca_suits_mailbox(copy->length) ? copy_long(peer, reader, copy) : 0;
	return shca_ask_short_copy(peer, reader, copy->peer_addr, (u8 *)(uintptr_t)copy->local_addr,
				   copy->length, copy->flags & SHCA_COPY_FROM_PEER) ?
		       copy->length :
		       0;
}

shca_folded bool shca_ask_atomic(const struct shca_peer *peer, struct shca_reader *reader, u64 addr,
				 u32 key, const struct shca_atomic *atomic, u64 *original)
{
	struct shca_mailbox_request *request = &shca_mailbox_of(peer->page)->request;
	struct asker asker;
	bool served;

	if (!take(&asker, peer, reader, ATOMIC_NS))
		return false;
	request->compare_add = atomic->compare_add;
	request->swap = atomic->swap;
	request->key = key;
	request->opcode = atomic->opcode;
	post(&asker, reader, SHCA_MAILBOX_ATOMIC, addr, sizeof(*original));
	served = await_answer(&asker);
	if (served)
		*original = request->original;
	release(&asker, served);
	return served;
}
