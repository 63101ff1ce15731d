// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The owner's half of the mailbox. The reader has checked the request, and waits in its critical
 * section. The owner works in a copy of that section, so that it is waited for, evicted and
 * repaired as the reader would be.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "providers/softhca/mailbox/mailbox.h"

/*
 * A child of any kind of fork finds this page blank. It may poll its parent's CQs, but the memory
 * that requests are for is its parent's.
 */
static struct {
	u32 mark;
	u32 reserved[2 * SHCA_LINE / sizeof(u32) - 1];
	u32 in_atomic; /* a lock */
} * process;
static u32 marks_made;

static void map_process_page(void)
{
	void *page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	if (page != MAP_FAILED && !madvise(page, getpagesize(), MADV_WIPEONFORK))
		process = page;
}

void shca_open_mailbox(struct softhca_context *context)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static const __u32 never_asked = SHCA_MAILBOX_READY;

	context->mailbox_state = &never_asked;
	if (!(context->driver.comp_mask & SHCA_CONTEXT_MAILBOX) || !shca_can_restart())
		return;
	pthread_once(&once, map_process_page);
	if (!process)
		return;
	shca_add32(&marks_made, 1);
	(void)shca_cas(&process->mark, 0, shca_load(&marks_made));
	context->process_mark = shca_load(&process->mark);
	context->mailbox_state = &shca_mailbox_of(context->page)->request.state;
}

bool shca_is_owner(const struct softhca_context *context)
{
	return context->process_mark && shca_load(&process->mark) == context->process_mark;
}

static int call_driver(struct softhca_context *context, enum shca_method method, const void *req,
		       size_t size)
{
	int saved = errno, err = shca_method(context, method, req, size, NULL, 0);

	errno = saved;
	return err;
}

shca_outlined static bool serve_long(struct softhca_context *context,
				     const struct shca_mailbox_request *request, bool writes)
{
	const struct shca_copy_req req = {
		.peer = request->reader_context,
		.length = request->length,
		.flags = writes ? SHCA_COPY_FROM_PEER : 0,
		.reader = SHCA_SERVING_READER,
		.page_addr = (uintptr_t)context->page,
		.peer_addr = request->reader_addr,
		.local_addr = request->addr,
	};

	return !call_driver(context, SHCA_METHOD_COPY, &req, sizeof(req));
}

/* The phase keeps the driver out, whose atomics are a read and a write. */
shca_outlined static bool serve_atomic(struct shca_mailbox *mailbox, struct shca_reader *reader)
{
	struct shca_mailbox_request *request = &mailbox->request;
	const struct shca_atomic atomic = { request->opcode, request->compare_add, request->swap };
	u64 *target = (u64 *)(uintptr_t)request->addr, original, result;

	if (!shca_reader_cas(reader, &reader->phase, SHCA_READER_IDLE, SHCA_READER_ATOMIC))
		return false;
	do {
		if (!shca_move_word(reader, &reader->original, target, sizeof(*target)))
			return false;
		original = shca_load(&reader->original);
		result = shca_atomic_result(&atomic, original);
	} while (result != original && !shca_swap_noted(reader->gate, &mailbox->note, target,
							&(u64){ original }, result));
	shca_reader_store(reader, &reader->phase, SHCA_READER_IDLE);
	return shca_reader_store(reader, &request->original, original);
}

/* As shca_move_end(), with a note on the last store. */
shca_inline bool serve_write(struct shca_mailbox *mailbox, struct shca_reader *reader, u8 *to,
			     u32 length)
{
	const u8 *from = shca_mailbox_data(mailbox, length);
	u64 last = 0;
	u32 piece;

	for (; (piece = shca_next_piece((uintptr_t)to, length)) < length; length -= piece) {
		if (!(shca_is_word(piece) ? shca_move_word(reader, to, from, piece) :
					    shca_move_body(reader, to, from, piece)))
			return false;
		to += piece;
		from += piece;
	}
	shca_move_word(NULL, &last, from, length);
	return shca_store_noted(reader->gate, &mailbox->note, to, last, length);
}

shca_inline bool execute(struct softhca_context *context, struct shca_reader *reader,
			 enum shca_mailbox_state state)
{
	struct shca_mailbox *mailbox = shca_mailbox_of(context->page);
	void *memory = (void *)(uintptr_t)shca_load(&mailbox->request.addr);
	u32 length = shca_load(&mailbox->request.length);

	if (state == SHCA_MAILBOX_WRITE)
		return serve_write(mailbox, reader, memory, length);
	if (state == SHCA_MAILBOX_READ)
		return shca_move_body(reader, shca_mailbox_data(mailbox, length), memory, length);
	if (state == SHCA_MAILBOX_ATOMIC)
		return serve_atomic(mailbox, reader);
	return serve_long(context, &mailbox->request, state == SHCA_MAILBOX_LONG_WRITE);
}

/* Once the gate is closed, it is the driver that answers, from the record and the note. */
shca_inline void serve_request(struct softhca_context *context, struct shca_reader *reader,
			       u64 section, u32 word, u32 ready)
{
	struct shca_mailbox_request *request = &shca_mailbox_of(context->page)->request;
	/* A revoker that has started an epoch since the reader's checks may not have seen us. */
	bool current = !((shca_load_acquire(&context->page->epoch) ^ section) & SHCA_EPOCH_MASK);

	if (unlikely(shca_load_acquire(&request->state) != word))
		return;
	shca_store(&shca_mailbox_of(context->page)->note, SHCA_NOTE_NOT_DONE);
	shca_reader_store(reader, &reader->request, word);
	if (likely(current) && likely(execute(context, reader, shca_mailbox_state(word))))
		shca_reader_store(reader, &request->state, ready);
	else
		(void)shca_reader_cas(reader, &request->state, word, shca_mailbox_withdrawn(word));
	shca_reader_store(reader, &reader->request, 0);
}

shca_outlined __cold static void leave_evicted(struct softhca_context *context)
{
	const struct shca_leave_req req = { .peer = context->driver.id,
					    .reader = SHCA_SERVING_READER };

	call_driver(context, SHCA_METHOD_LEAVE, &req, sizeof(req));
}

shca_folded bool shca_serve(struct softhca_context *context)
{
	struct shca_mailbox_request *request = &shca_mailbox_of(context->page)->request;
	struct shca_reader *reader = &context->page->readers[SHCA_SERVING_READER];
	u32 ready = shca_mailbox_word(sched_getcpu(), SHCA_MAILBOX_READY);
	u32 word = shca_load_acquire(&request->state);
	u64 section = shca_load(&request->section);
	bool is_atomic = shca_mailbox_state(word) == SHCA_MAILBOX_ATOMIC, entered;

	if ((word & SHCA_MAILBOX_READY) || !shca_is_owner(context))
		return false;
	if (word == SHCA_MAILBOX_ASLEEP) {
		(void)shca_cas(&request->state, word, ready);
		return false;
	}
	/* A repair takes a swap that was made for one that succeeded, so no two contexts may race.
	 */
	if (is_atomic && !shca_cas(&process->in_atomic, 0, 1))
		return false;
	entered = shca_reader_enter_as(reader, section);
	if (likely(entered)) {
		serve_request(context, reader, section, word, ready);
		if (shca_is_evicted(reader))
			leave_evicted(context);
		else
			shca_reader_exit(reader);
	}
	if (is_atomic)
		shca_store_release(&process->in_atomic, 0);
	return entered;
}
