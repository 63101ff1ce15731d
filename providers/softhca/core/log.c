// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints the provider's own explanations, and the driver's log entries. */
#include <sched.h>

#include "providers/softhca/core/qp.h"

#include "transport/explain/log_entry.h"
#include "util/user/log.h"

#define SHOWN_REPEATS 10
#define LONGEST_SETTLING_NS SHCA_SECOND

static __thread struct shca_verb verb;

static __thread struct {
	u64 hash, count, next_shown;
} repeats;

static u32 forks;

static void count_fork(void)
{
	forks++;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

/* A forked child may not have the page, and its verbs must fail rather than crash. */
static const struct shca_context_page *page_of(const struct softhca_context *context)
{
	static struct shca_context_page blank;

	return context->forks == forks ? context->page : &blank;
}

static u64 hash_of(const struct shca_log_entry *entry)
{
	u64 hash = entry->qpn;

	for (const char *c = entry->text; *c; c++)
		hash = hash * 1000003 + *c;
	return hash;
}

/* A program that retries in a loop gets the line ten times, and then at each power of ten. */
static void print(const struct shca_log_entry *entry, const u64 *wr_id)
{
	char buffer[SHCA_LOG_LINE];
	struct shca_text text = SHCA_TEXT(buffer);
	u64 hash = hash_of(entry), before = hash == repeats.hash ? repeats.count : 0;

	repeats.hash = hash;
	repeats.count = before + entry->count;
	if (before >= SHOWN_REPEATS && repeats.count < repeats.next_shown)
		return;
	for (repeats.next_shown = SHOWN_REPEATS; repeats.next_shown <= repeats.count;)
		repeats.next_shown *= 10;

	shca_text_add_log_entry(&text, entry, wr_id);
	if (before && repeats.count >= SHOWN_REPEATS)
		shca_text_add(&text, " (%llu in a row so far)", repeats.count);
	shca_log_print(buffer);
}

/* It only tries the lock, since the caller may be between ibv_wr_start() and its end. */
static bool find_wr_id(struct softhca_context *context, const struct shca_log_entry *entry,
		       u64 *wr_id)
{
	const struct softhca_qp *qp;
	bool found;

	if (!(entry->flags & SHCA_LOG_REQUEST) || pthread_mutex_trylock(&context->objects_lock))
		return false;
	qp = shca_table_find(&context->qps, entry->qpn);
	found = qp && shca_load(&qp->tail) - entry->position - 1 <= qp->requester.mask;
	if (found)
		*wr_id = shca_load(&qp->wr_ids[entry->position & qp->requester.mask]);
	pthread_mutex_unlock(&context->objects_lock);
	return found;
}

static int fetch(struct softhca_context *context, u32 qpn, struct shca_explain_resp *resp)
{
	struct shca_explain_req req = { .qpn = qpn };
	int saved_errno = errno;
	int err = shca_method(context, SHCA_METHOD_EXPLAIN, &req, sizeof(req), resp, sizeof(*resp));
	u64 wr_id;

	errno = saved_errno;
	if (err)
		return err;
	if (resp->entry.count)
		print(&resp->entry, find_wr_id(context, &resp->entry, &wr_id) ? &wr_id : NULL);
	if (resp->lost) {
		struct shca_log_entry entry = { .qpn = SHCA_NO_QPN, .count = 1 };

		snprintf(entry.text, sizeof(entry.text),
			 "%u more explanations were lost while the program made no verbs call",
			 resp->lost);
		print(&entry, NULL);
	}
	return 0;
}

void shca_print_driver_log(struct softhca_context *context)
{
	struct shca_explain_resp resp;

	/* Only those that are there now: a peer may be causing more all the time. */
	for (u32 left = shca_load(&page_of(context)->log_entries); left; left--) {
		int err = fetch(context, SHCA_NO_QPN, &resp);

		if (err == EIO)
			shca_store(&context->page->log_entries, 0);
		if (err || !resp.entry.count)
			return;
	}
}

void shca_print_driver_log_after_error(struct softhca_context *context)
{
	struct shca_explain_resp resp;

	fetch(context, SHCA_NO_QPN, &resp);
	shca_print_driver_log(context);
}

/* The program may go to sleep next, waiting for the answer to a message that is being dropped. */
void shca_print_driver_log_after_post(struct softhca_qp *qp)
{
	const __u64 *doorbell = &qp->requester.record->doorbell;
	struct softhca_context *context = shca_qp_context(qp);
	struct shca_explain_resp resp;
	u64 start = 0;

	while (shca_doorbell_owner(shca_load_acquire(doorbell)) != SHCA_SQ_PROVIDER &&
	       !fetch(context, qp->requester.qpn, &resp) && resp.running) {
		if (!start)
			start = shca_clock_ns();
		else if (shca_clock_ns() - start > LONGEST_SETTLING_NS)
			break;
		sched_yield();
	}
	shca_print_driver_log(context);
}

bool shca_explain_start(struct softhca_context *context)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct shca_explain_resp resp;

	pthread_once(&once, watch_forks);
	context->forks = forks;
	if (!fetch(context, SHCA_NO_QPN, &resp))
		return true;
	shca_log_print("cannot explain errors on this context: the driver makes no notes");
	return false;
}

int shca_because(int err, const char *format, ...)
{
	struct shca_text text;
	struct shca_log_entry entry;
	va_list arguments;

	if (!verb.name || verb.explained)
		return err;
	verb.explained = true;
	entry = (struct shca_log_entry){ .qpn = verb.qpn, .count = 1 };
	text = SHCA_TEXT(entry.text);
	shca_text_add_failure(&text, verb.name, err);
	shca_text_add(&text, ": ");
	va_start(arguments, format);
	shca_text_add_list(&text, format, arguments);
	va_end(arguments);
	print(&entry, NULL);
	return err;
}

struct shca_verb shca_verb_begin(struct ibv_context *ibv_context, const char *name, u32 qpn)
{
	struct softhca_context *context = to_softhca_context(ibv_context);
	struct shca_verb former = verb;

	shca_print_driver_log(context);
	verb = (struct shca_verb){ name, context, qpn, shca_load(&page_of(context)->refusals),
				   false };
	return former;
}

static bool has_no_explanation(int err)
{
	return err && verb.name && !verb.explained &&
	       verb.refusals == shca_load(&page_of(verb.context)->refusals);
}

bool shca_verb_is_unexplained(int err)
{
	return has_no_explanation(err) && err != EIO && err != EACCES;
}

static const char *general_cause(int err)
{
	switch (err) {
	case EIO:
		return "the driver has gone";
	case EACCES:
		return "the context was opened by another process, before a fork";
	case ENOMEM:
		return "the process or the driver has run out of memory or mappings";
	case EMFILE:
	case ENFILE:
		return "the process or the driver has run out of file descriptors";
	case EOPNOTSUPP:
		return "libibverbs or the RDMA core does not support one of its arguments";
	default:
		return "libibverbs or the RDMA core refused an argument, or an object that no longer exists";
	}
}

int shca_verb_end(struct shca_verb former, int err)
{
	if (has_no_explanation(err))
		shca_because(err, "%s", general_cause(err));
	shca_print_driver_log(verb.context);
	verb = former;
	return err;
}
