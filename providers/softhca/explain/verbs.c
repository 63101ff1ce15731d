// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs of a context that explains or is checked. Each runs the usual one, sees that a failure
 * gets its line, and tells the checker.
 */
#include "providers/softhca/check/check.h"
#include "providers/softhca/explain/explain.h"
#include "util/user/log.h"

/* These are the same for all contexts, CQs and QPs. */
static struct verbs_context_ops plain;
static struct ibv_cq_ex plain_cq;
static struct ibv_qp_ex plain_qp;

static __thread struct shca_verb before_wr_ex;

static struct shca_verb begin(struct ibv_context *context, const char *name, u32 qpn)
{
	shca_forget_here();
	return shca_verb_begin(context, name, qpn);
}

/* "diagnosis" is for a failure that nobody has explained, and may use "err". */
#define RUN_NAMED(name, context, qpn, call, diagnosis)               \
	({                                                           \
		struct shca_verb former = begin(context, name, qpn); \
		int err = (call);                                    \
                                                                     \
		if (shca_verb_is_unexplained(err))                   \
			diagnosis;                                   \
		shca_verb_end(former, err);                          \
	})

#define CHECK(context, qpn, diagnosis, verb, ...) \
	RUN_NAMED("ibv_" #verb, context, qpn, plain.verb(__VA_ARGS__), diagnosis)
#define RUN(context, verb, ...) CHECK(context, SHCA_NO_QPN, (void)0, verb, __VA_ARGS__)
#define RUN_ON_QP(qp, verb, ...) CHECK((qp)->context, (qp)->qp_num, (void)0, verb, qp, __VA_ARGS__)

#define CHECK_NEW(type, context, diagnosis, verb, ...)                                \
	({                                                                            \
		typeof(plain.verb(__VA_ARGS__)) object;                               \
                                                                                      \
		RUN_NAMED("ibv_" #verb, context, SHCA_NO_QPN,                         \
			  (object = plain.verb(__VA_ARGS__)) ? 0 : errno, diagnosis); \
		shca_check_created(context, type, object);                            \
		object;                                                               \
	})
#define CREATE(type, context, verb, ...) CHECK_NEW(type, context, (void)0, verb, __VA_ARGS__)

/* ---- The data path ---- */

static void after_poll(struct ibv_context *context, bool found_error)
{
	if (found_error)
		shca_print_driver_log_after_error(to_softhca_context(context));
	else
		shca_print_driver_log(to_softhca_context(context));
}

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	int taken = plain.poll_cq(cq, count, wc);
	bool found_error = false;

	for (int i = 0; i < taken; i++)
		found_error |= wc[i].status != IBV_WC_SUCCESS;
	if (!taken)
		shca_check_polled_in_vain();
	after_poll(cq->context, found_error);
	return taken;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	struct shca_verb former = begin(cq->context, "ibv_start_poll", SHCA_NO_QPN);
	int err = plain_cq.start_poll(cq, attr);

	shca_verb_end(former, err == ENOENT ? 0 : err);
	if (err == ENOENT)
		shca_check_polled_in_vain();
	after_poll(cq->context, !err && cq->status);
	return err;
}

static int next_poll(struct ibv_cq_ex *cq)
{
	int err = plain_cq.next_poll(cq);

	after_poll(cq->context, !err && cq->status);
	return err;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	shca_check_sleeping();
	return RUN(cq->context, req_notify_cq, cq, solicited_only);
}

static void before_post(struct ibv_qp *qp)
{
	shca_forget_here();
	shca_check_posting(qp);
}

static int after_post(struct ibv_qp *qp, int err)
{
	shca_check_posted(qp, true);
	/* The driver tries none of a checked program's requests yet. */
	if (!shca_checker_is_on())
		shca_print_driver_log_after_post(to_softhca_qp(qp));
	return err;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	before_post(qp);
	return after_post(qp, RUN_ON_QP(qp, post_send, wr, bad));
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	before_post(qp);
	return after_post(qp, RUN_ON_QP(qp, bind_mw, mw, bind));
}

static void wr_start(struct ibv_qp_ex *qp)
{
	before_post(&qp->qp_base);
	before_wr_ex = begin(qp->qp_base.context, "ibv_wr_complete", qp->qp_base.qp_num);
	plain_qp.wr_start(qp);
}

static int wr_complete(struct ibv_qp_ex *qp)
{
	return after_post(&qp->qp_base, shca_verb_end(before_wr_ex, plain_qp.wr_complete(qp)));
}

static void wr_abort(struct ibv_qp_ex *qp)
{
	plain_qp.wr_abort(qp);
	shca_verb_end(before_wr_ex, 0);
	shca_check_posted(&qp->qp_base, false);
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	int failure;

	before_post(qp);
	failure = RUN_ON_QP(qp, post_recv, wr, bad);
	shca_check_posted(qp, false);
	return failure;
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return RUN(srq->context, post_srq_recv, srq, wr, bad);
}

static void cq_event(struct ibv_cq *cq)
{
	shca_check_cq_event(cq);
}

static void async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	shca_check_async_event(event);
}

/* ---- The device and its domains ---- */

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size)
{
	return RUN(context, query_device_ex, context, input, attr, size);
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	return CHECK(context, SHCA_NO_QPN, shca_why_port(err, context, port), query_port, context,
		     port, attr);
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	return RUN(context, query_rt_values, context, values);
}

static void free_context(struct ibv_context *context)
{
	shca_forget_here();
	shca_check_closing(context);
	shca_print_driver_log(to_softhca_context(context));
	plain.free_context(context);
}

static struct ibv_pd *alloc_pd(struct ibv_context *context)
{
	return CREATE("PD", context, alloc_pd, context);
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *init)
{
	return CREATE("parent domain", context, alloc_parent_domain, context, init);
}

static int dealloc_pd(struct ibv_pd *pd)
{
	return shca_check_destroyed(pd, RUN(pd->context, dealloc_pd, pd));
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *init)
{
	return CREATE("thread domain", context, alloc_td, context, init);
}

static int dealloc_td(struct ibv_td *td)
{
	return shca_check_destroyed(td, RUN(td->context, dealloc_td, td));
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *init)
{
	return CHECK_NEW("XRC domain", context, shca_why_open_xrcd(err, init), open_xrcd, context,
			 init);
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	return shca_check_destroyed(
		xrcd, CHECK(xrcd->context, SHCA_NO_QPN,
			    shca_why_busy(err, "an SRQ or a QP of the domain still exists"),
			    close_xrcd, xrcd));
}

static struct ibv_ah *create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	return CREATE("address handle", pd->context, create_ah, pd, attr);
}

static int destroy_ah(struct ibv_ah *ah)
{
	return shca_check_destroyed(ah, RUN(ah->context, destroy_ah, ah));
}

/* ---- Memory ---- */

static struct ibv_mr *reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			     int access)
{
	struct ibv_mr *mr =
		CHECK_NEW("region", pd->context, shca_why_reg_mr(err, addr, length, iova, access),
			  reg_mr, pd, addr, length, iova, access);

	shca_check_registered(mr);
	return mr;
}

static int rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		    int access)
{
	int failure = CHECK(mr->mr.context, SHCA_NO_QPN,
			    shca_why_rereg_mr(err, mr, flags, addr, length, access), rereg_mr, mr,
			    flags, pd, addr, length, access);

	shca_check_registered(&mr->mr);
	return failure;
}

static int dereg_mr(struct verbs_mr *mr)
{
	shca_forget_here();
	shca_check_deregistering(&mr->mr);
	return shca_check_destroyed(mr, RUN(mr->mr.context, dereg_mr, mr));
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	return CHECK_NEW("window", pd->context, shca_why_alloc_mw(err, type), alloc_mw, pd, type);
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return shca_check_destroyed(mw, RUN(mw->context, dealloc_mw, mw));
}

/* ---- Queues ---- */

static struct ibv_cq *create_cq(struct ibv_context *context, int entries,
				struct ibv_comp_channel *channel, int vector)
{
	return CHECK_NEW("CQ", context, shca_why_create_cq(err, context, channel, vector),
			 create_cq, context, entries, channel, vector);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *init)
{
	struct ibv_cq_ex *cq = CHECK_NEW(
		"CQ", context, shca_why_create_cq(err, context, init->channel, init->comp_vector),
		create_cq_ex, context, init);

	if (cq) {
		shca_wrap(plain_cq, cq, start_poll);
		shca_wrap(plain_cq, cq, next_poll);
	}
	return cq;
}

static int resize_cq(struct ibv_cq *cq, int entries)
{
	return RUN(cq->context, resize_cq, cq, entries);
}

static int destroy_cq(struct ibv_cq *cq)
{
	shca_forget_here();
	shca_check_acknowledged(cq, &cq->async_events_completed, &cq->comp_events_completed);
	return shca_check_destroyed(
		cq,
		CHECK(cq->context, SHCA_NO_QPN,
		      shca_why_busy(err, "a QP or an XRC SRQ still uses the CQ"), destroy_cq, cq));
}

static struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	return CREATE("SRQ", pd->context, create_srq, pd, init);
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init)
{
	return CREATE("SRQ", context, create_srq_ex, context, init);
}

static int get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
	return RUN(srq->context, get_srq_num, srq, number);
}

static int modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	return RUN(srq->context, modify_srq, srq, attr, mask);
}

static int query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	return RUN(srq->context, query_srq, srq, attr);
}

static int destroy_srq(struct ibv_srq *srq)
{
	shca_forget_here();
	shca_check_acknowledged(srq, &srq->events_completed, NULL);
	return shca_check_destroyed(srq, CHECK(srq->context, SHCA_NO_QPN,
					       shca_why_busy(err, "a QP still uses the SRQ"),
					       destroy_srq, srq));
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	const struct ibv_qp_cap asked = init->cap;
	struct ibv_qp *qp = CHECK_NEW("QP", pd->context, shca_why_create_qp(err, init->srq),
				      create_qp, pd, init);

	shca_check_new_qp(qp, asked);
	return qp;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *init)
{
	const struct ibv_qp_cap asked = init->cap;
	struct ibv_qp *qp = CHECK_NEW("QP", context, shca_why_create_qp(err, init->srq),
				      create_qp_ex, context, init);

	shca_check_new_qp(qp, asked);
	if (qp && to_softhca_qp(qp)->batch.head) {
		struct ibv_qp_ex *ex = &to_softhca_qp(qp)->verbs.qp_ex;

		shca_wrap(plain_qp, ex, wr_start);
		shca_wrap(plain_qp, ex, wr_complete);
		shca_wrap(plain_qp, ex, wr_abort);
	}
	return qp;
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	return CHECK_NEW("QP", context, shca_why_open_qp(err, attr), open_qp, context, attr);
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	int failure;

	shca_check_changing_qp(qp, 0);
	failure = CHECK(qp->context, qp->qp_num, shca_why_modify_qp(err, qp, attr, mask), modify_qp,
			qp, attr, mask);
	if (!failure)
		shca_check_modified(qp, attr, mask);
	return failure;
}

static int query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		    struct ibv_qp_init_attr *init)
{
	return RUN_ON_QP(qp, query_qp, attr, mask, init);
}

static int destroy_qp(struct ibv_qp *qp)
{
	int failure;

	shca_forget_here();
	shca_check_changing_qp(qp, 1);
	shca_check_acknowledged(qp, &qp->events_completed, NULL);
	failure = CHECK(qp->context, qp->qp_num,
			shca_why_busy(err, "the QP is still attached to a multicast group"),
			destroy_qp, qp);
	if (failure)
		shca_check_changing_qp(qp, -1);
	return shca_check_destroyed(qp, failure);
}

static int attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return CHECK(qp->context, qp->qp_num, shca_why_attach_mcast(err, qp, gid, lid),
		     attach_mcast, qp, gid, lid);
}

static int detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return CHECK(qp->context, qp->qp_num, shca_why_detach_mcast(err, gid, lid), detach_mcast,
		     qp, gid, lid);
}

#define WRAP(name, ...) shca_wrap(plain, ops, name);

void shca_explain_verbs(struct softhca_context *context, struct verbs_context_ops *ops)
{
	if (!shca_log_is_on() || (!shca_explain_start(context) && !shca_checker_is_on()))
		return;
	shca_check_start();
	SHCA_OPERATIONS(WRAP)
	shca_explain_absent_verbs(&context->verbs.context);
}
