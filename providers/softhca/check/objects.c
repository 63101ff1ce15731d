// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The checker's records of a process's verbs objects, and the mistakes that concern them. */
#include <execinfo.h>
#include <search.h>
#include <unistd.h>

#include "providers/softhca/check/internal.h"

/* Linux's default since 5.16, and systemd's. */
#define COMMON_MEMLOCK (8ULL << 20)
#define MLX5_MAX_SEND_WR 8192

/* Another thread may be about to acknowledge an event, so it gets this long. */
#define ACKNOWLEDGEMENT_NS (5 * SHCA_SECOND)

/* A thread that takes over a thread domain stays for a while, so that a rival runs into it. */
#define LINGERING_NS (5 * SHCA_MILLISECOND)
#define MAX_LINGERINGS 16

struct shca_object {
	const void *object;
	struct list_head in_process;
	struct ibv_context *context;
	const char *type;
	const struct shca_stack *created, *destroy_failed;
	int destroy_error;

	u64 locked; /* bytes */
	u32 completion_events, async_events;
	/* Of a queue, the completions that the program asked room for. Of a CQ, their sum. */
	u64 sends, receives;
};

static void *objects;
static struct list_head all_objects = { &all_objects, &all_objects };
static u64 locked;

/* A record starts with its object. */
static int compare(const void *first, const void *second)
{
	const uintptr_t *a = first, *b = second;

	return (*a > *b) - (*a < *b);
}

/* An object of a parent process has no record, and gets a blank one. */
static struct shca_object *find(const void *object)
{
	struct shca_object **found = tfind(&object, &objects, compare);
	static struct shca_object blank;

	blank = (struct shca_object){};
	return found ? *found : &blank;
}

static void forget(struct shca_object *record)
{
	locked -= record->locked;
	tdelete(record, &objects, compare);
	list_del_init(&record->in_process);
	free(record);
}

static void remember(struct ibv_context *context, const char *type, const void *object)
{
	struct shca_object *record = find(object);

	/* Another thread has destroyed what had this address, and has yet to say so. */
	if (record->object)
		forget(record);
	record = shca_check_must(malloc(sizeof(*record)));
	*record = (struct shca_object){ object, .context = context, .type = type,
					.created = shca_here() };
	list_add_tail(&record->in_process, &all_objects);
	shca_check_must(tsearch(record, &objects, compare));
}

void shca_check_created(struct ibv_context *context, const char *type, const void *object)
{
	if (object)
		SHCA_CHECKING(remember(context, type, object));
}

/* ---- Limits of other adapters ---- */

static void count_locked(struct ibv_mr *mr)
{
	struct shca_object *record = find(mr);
	u64 page = getpagesize(), start = (uintptr_t)mr->addr & -page, before = locked;

	locked -= record->locked;
	record->locked = record->object ? ALIGN((uintptr_t)mr->addr + mr->length, page) - start : 0;
	locked += record->locked;
	shca_find_region(to_softhca_context(mr->context), mr->lkey)->registered = shca_here();
	if (before <= COMMON_MEMLOCK && locked > COMMON_MEMLOCK)
		shca_report(
			SHCA_FINDING_LOCKED_MEMORY, SHCA_WITNESS("registered", shca_here()),
			SHCA_NO_WITNESS,
			"with these %zu bytes, the process's regions lock %llu KiB, and a common ulimit -l is %llu",
			mr->length, locked >> 10, COMMON_MEMLOCK >> 10);
}

void shca_check_registered(struct ibv_mr *mr)
{
	if (mr)
		SHCA_CHECKING(count_locked(mr));
}

static void count_completions(struct ibv_qp *qp, int sign)
{
	const struct shca_object record = *find(qp);

	find(qp->send_cq)->sends += sign * record.sends;
	find(qp->recv_cq)->receives += sign * record.receives;
}

static void size_up(struct ibv_qp *qp, struct ibv_qp_cap asked)
{
	find(qp)->sends = asked.max_send_wr;
	find(qp)->receives = qp->srq ? 0 : asked.max_recv_wr;
	count_completions(qp, 1);
	if (qp->qp_type == IBV_QPT_RC && asked.max_send_wr > MLX5_MAX_SEND_WR)
		shca_report(SHCA_FINDING_NOT_PORTABLE, SHCA_WITNESS("created", shca_here()),
			    SHCA_NO_WITNESS,
			    "QP %u: max_send_wr is %u, and mlx5 allows an RC QP %u", qp->qp_num,
			    asked.max_send_wr, MLX5_MAX_SEND_WR);
}

void shca_check_new_qp(struct ibv_qp *qp, struct ibv_qp_cap asked)
{
	if (qp)
		SHCA_CHECKING(size_up(qp, asked));
}

static void check_cq_size(struct ibv_qp *qp, struct ibv_cq *cq)
{
	const struct shca_object record = *find(cq);
	u64 needed = record.sends + record.receives;

	if (cq == qp->recv_cq && qp->srq)
		needed += to_softhca_srq(qp->srq)->rq.poster.capacity;
	if (cq && needed > (u64)cq->cqe)
		shca_report(
			SHCA_FINDING_CQ_TOO_SMALL,
			SHCA_WITNESS("the CQ was created", record.created),
			SHCA_WITNESS("the QP was created", find(qp)->created),
			"QP %u: its %s CQ has %d entries, and its queues can have %llu requests outstanding",
			qp->qp_num, cq == qp->send_cq ? "send" : "receive", cq->cqe, needed);
}

/* A program may resize a CQ after it has created a QP, so CQs are judged when that connects. */
static void check_modification(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
		to_softhca_qp(qp)->max_rd_atomic = attr->max_rd_atomic;
	if (!(mask & IBV_QP_STATE))
		return;
	if (attr->qp_state == IBV_QPS_RTR) {
		check_cq_size(qp, qp->send_cq);
		check_cq_size(qp, qp->recv_cq);
	}
	if (attr->qp_state == IBV_QPS_SQD)
		shca_report(SHCA_FINDING_NOT_PORTABLE, SHCA_WITNESS("modified", shca_here()),
			    SHCA_NO_WITNESS, "QP %u: mlx5 cannot move a QP to SQD", qp->qp_num);
}

void shca_check_modified(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	SHCA_CHECKING(check_modification(qp, attr, mask));
}

/* ---- Events ---- */

void shca_check_cq_event(struct ibv_cq *cq)
{
	SHCA_CHECKING(find(cq)->completion_events++);
}

/* The element of an event of a port or of the device is no object's address. */
void shca_check_async_event(const struct ibv_async_event *event)
{
	SHCA_CHECKING(find(event->element.qp)->async_events++);
}

/* Where it can, it then mends the count, so that the program ends and its verdict is seen. */
static void check_acknowledgements(const void *object, const u32 *events, u32 *acknowledged,
				   const char *sort)
{
	const u64 deadline = shca_clock_ns() + ACKNOWLEDGEMENT_NS;
	unsigned int attempts = 0;
	s32 missing;

	while ((missing = shca_load(events) - shca_load(acknowledged)) > 0 &&
	       !__libc_single_threaded && shca_clock_ns() < deadline)
		shca_back_off(&attempts);
	if (!missing)
		return;
	SHCA_CHECKING(shca_report(SHCA_FINDING_EVENT_ACKNOWLEDGEMENT,
				  SHCA_WITNESS("destroyed", shca_here()),
				  SHCA_WITNESS("created", find(object)->created),
				  "the %s has had %u %s events, and %u have been acknowledged",
				  find(object)->type, *events, sort, *acknowledged));
	if (missing < 0 || __libc_single_threaded)
		*acknowledged = *events;
}

void shca_check_acknowledged(const void *object, u32 *async_events, u32 *completion_events)
{
	const struct shca_object *record = NULL;

	SHCA_CHECKING(record = find(object)->object ? find(object) : NULL);
	if (record)
		check_acknowledgements(object, &record->async_events, async_events, "asynchronous");
	if (record && completion_events)
		check_acknowledgements(object, &record->completion_events, completion_events,
				       "completion");
}

/* ---- Thread domains ---- */

/* Returns whether to linger. */
static bool enter_domain(struct softhca_td *td, u32 qpn)
{
	void *self = __builtin_thread_pointer();
	bool takes_over = td->user != self;

	if (td->entries++ && takes_over)
		shca_report(SHCA_FINDING_THREAD_DOMAIN_SHARED, SHCA_WITNESS("posted", shca_here()),
			    SHCA_WITNESS("the other thread posted", td->entered),
			    "QP %u: another thread is posting in the same thread domain", qpn);
	td->user = self;
	td->entered = shca_here();
	return takes_over && !__libc_single_threaded && td->lingerings++ < MAX_LINGERINGS;
}

void shca_check_posting(struct ibv_qp *qp)
{
	struct softhca_td *td = qp->pd ? to_softhca_pd(qp->pd)->td : NULL;
	bool lingers = false;

	if (td)
		SHCA_CHECKING(lingers = enter_domain(td, qp->qp_num));
	if (lingers)
		clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ .tv_nsec = LINGERING_NS },
				NULL);
}

void shca_check_posted(struct ibv_qp *qp, bool sends)
{
	struct softhca_td *td = qp->pd ? to_softhca_pd(qp->pd)->td : NULL;

	if (td)
		SHCA_CHECKING(td->entries--);
	if (sends)
		SHCA_CHECKING(shca_start_hold_time(to_softhca_qp(qp)));
}

/* ---- The end of objects, contexts and the process ---- */

static void deregister(struct ibv_mr *mr)
{
	struct softhca_context *context = to_softhca_context(mr->context);

	shca_find_region(context, mr->lkey)->deregistered = shca_here();
	shca_report_held_users(context, mr->lkey);
}

void shca_check_deregistering(struct ibv_mr *mr)
{
	SHCA_CHECKING(deregister(mr));
}

void shca_check_changing_qp(struct ibv_qp *qp, int leaving)
{
	SHCA_CHECKING(shca_let_sends_leave(); count_completions(qp, -leaving));
}

static void note_destruction(const void *object, int err)
{
	struct shca_object *record = find(object);

	record->destroy_error = err;
	if (err)
		record->destroy_failed = shca_here();
	else if (record->object)
		forget(record);
}

int shca_check_destroyed(const void *object, int err)
{
	SHCA_CHECKING(note_destruction(object, err));
	return err;
}

static bool report_if_destroy_failed(const struct shca_object *record)
{
	if (record->destroy_failed)
		shca_report(SHCA_FINDING_DESTROY_FAILED,
			    SHCA_WITNESS("destroyed", record->destroy_failed),
			    SHCA_WITNESS("created", record->created),
			    "destroying the %s failed with %s, and was not repeated", record->type,
			    strerrorname_np(record->destroy_error));
	return record->destroy_failed;
}

static void close_context(struct ibv_context *context)
{
	struct shca_object *record, *next;

	shca_let_sends_leave();
	list_for_each_entry_safe(record, next, &all_objects, in_process) {
		if (record->context != context)
			continue;
		if (!report_if_destroy_failed(record))
			shca_report(SHCA_FINDING_OBJECT_LEAKED,
				    SHCA_WITNESS("created", record->created),
				    SHCA_WITNESS("the device was closed", shca_here()),
				    "the %s is still alive at ibv_close_device()", record->type);
		forget(record);
	}
}

void shca_check_closing(struct ibv_context *context)
{
	SHCA_CHECKING(close_context(context));
}

static void at_exit(int status, void *unused)
{
	const struct shca_object *record;

	shca_check_lock();
	shca_let_sends_leave();
	list_for_each_entry(record, &all_objects, in_process)
		report_if_destroy_failed(record);
	shca_check_unlock();
	/* glibc lets a handler exit again, and goes on with the handlers that are left. */
	if (shca_findings_fail_exit(status))
		exit(SHCA_EXIT_FINDINGS);
}

static void in_child(void)
{
	while (!list_empty(&all_objects))
		forget(list_first_entry(&all_objects, struct shca_object, in_process));
	shca_forget_holds();
	shca_check_unlock();
}

static void watch_process(void)
{
	void *frame;

	/* The first call loads the unwinder, which must not happen under our lock. */
	backtrace(&frame, 1);
	on_exit(at_exit, NULL);
	pthread_atfork(shca_check_lock, shca_check_unlock, in_child);
}

void shca_check_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (shca_checker_is_on())
		pthread_once(&once, watch_process);
}
