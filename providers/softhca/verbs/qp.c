// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue pairs. */
#include "providers/softhca/check/check.h"
#include "providers/softhca/direct/direct.h"
#include "providers/softhca/poll/poll.h"
#include "providers/softhca/verbs/verbs.h"
#include "transport/queue/capacity.h"

#define SUPPORTED_INIT_ATTRS                                                           \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_CREATE_FLAGS | \
	 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
#define SEND_OP_ATOMIC_WRITE (1U << 12) /* older headers have no name for it */

_Static_assert((int)SHCA_QPT_UD == IBV_QPT_UD && (int)SHCA_QPS_ERR == IBV_QPS_ERR, "QP constants");

static int init_send_queue(struct softhca_qp *qp, const struct shca_qp_resp *resp)
{
	struct softhca_context *context = shca_qp_context(qp);
	struct ibv_qp *ibv = &qp->verbs.qp;

	qp->requester = (struct shca_requester){
		.record = shca_map_own(context, resp->record),
		.entries = shca_map_own(context, resp->sq),
		.keys = qp,
		.mask = resp->sq_size - 1,
		.stride = resp->sq_stride,
		.qpn = ibv->qp_num,
		.pd = to_softhca_pd(ibv->pd)->id,
		.owner = SHCA_OWNER_SELF,
		.type = ibv->qp_type == IBV_QPT_XRC_SEND ? IBV_QPT_RC : ibv->qp_type,
	};
	qp->wr_ids = calloc(resp->sq_size, sizeof(*qp->wr_ids));
	return qp->requester.record && qp->requester.entries && qp->wr_ids ? 0 : errno;
}

static int init_qp(struct softhca_qp *qp, const struct shca_qp_resp *resp)
{
	struct softhca_context *context = shca_qp_context(qp);
	struct ibv_qp *ibv = &qp->verbs.qp;
	int err = init_send_queue(qp, resp);

	if (ibv->qp_type != IBV_QPT_XRC_SEND)
		qp->rq = ibv->srq ? &to_softhca_srq(ibv->srq)->rq : &qp->own_rq;
	qp->sq_lock.unneeded = qp->own_rq.lock.unneeded =
		to_softhca_pd(ibv->pd)->td && !shca_checker_is_on();
	if (!err && qp->rq == &qp->own_rq)
		err = shca_init_rq(
			context, qp->rq, &resp->rq, qp->cap.max_recv_wr,
			(struct shca_ring_req){ .queue = SHCA_RING_RECEIVE, .id = ibv->qp_num });
	if (err)
		return err;

	pthread_mutex_lock(&context->objects_lock);
	qp->requester.cq = to_softhca_cq(ibv->send_cq)->ring;
	err = -shca_table_insert(&context->qps, ibv->qp_num, qp);
	if (!err && qp->rq)
		to_softhca_cq(ibv->recv_cq)->receivers++;
	pthread_mutex_unlock(&context->objects_lock);
	return err;
}

void shca_free_qp(struct softhca_qp *qp)
{
	struct softhca_context *context = shca_qp_context(qp);

	pthread_mutex_lock(&context->objects_lock);
	if (qp->rq && shca_table_find(&context->qps, qp->verbs.qp.qp_num) == qp)
		to_softhca_cq(qp->verbs.qp.recv_cq)->receivers--;
	shca_table_remove(&context->qps, qp->verbs.qp.qp_num);
	pthread_mutex_unlock(&context->objects_lock);

	shca_check_emptied(qp, &qp->own_rq);
	shca_drop_grants(qp);
	shca_rq_poster_uninit(&qp->own_rq.poster);
	free(qp->batch.head);
	free(qp->wr_ids);
	free(qp);
}

/* A flag's bit is its opcode, except for one. */
static bool has_wr_ex(const struct ibv_qp_init_attr_ex *init)
{
	u8 type = init->qp_type == IBV_QPT_XRC_SEND ? IBV_QPT_RC : init->qp_type;
	u64 offered = shca_op_suits(SHCA_OP_ATOMIC_WRITE, type) ? SEND_OP_ATOMIC_WRITE : 0;

	for (int opcode = 0; opcode <= SHCA_OP_SEND_INV; opcode++)
		if (shca_op_suits(opcode, type))
			offered |= 1U << opcode;
	return init->qp_type != IBV_QPT_XRC_RECV && !(init->send_ops_flags & ~offered);
}

static bool is_xrc(const struct ibv_qp_init_attr_ex *init)
{
	return init->qp_type == IBV_QPT_XRC_SEND || init->qp_type == IBV_QPT_XRC_RECV;
}

static int check_features(struct ibv_context *context, const struct ibv_qp_init_attr_ex *init)
{
	if (!is_xrc(init) && (init->qp_type < IBV_QPT_RC || init->qp_type > IBV_QPT_UD))
		return shca_because(EOPNOTSUPP, "the device has no QPs of type %u", init->qp_type);
	if (init->comp_mask & ~SUPPORTED_INIT_ATTRS)
		return shca_because(EOPNOTSUPP, "the device lacks bits 0x%x of comp_mask",
				    init->comp_mask & ~SUPPORTED_INIT_ATTRS);
	if ((init->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && init->create_flags)
		return shca_because(EOPNOTSUPP, "the device lacks create_flags 0x%x",
				    init->create_flags);
	if (!(init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return 0;
	if (!has_wr_ex(init))
		return shca_because(EOPNOTSUPP,
				    "a QP of type %s cannot do all of send_ops_flags 0x%llx",
				    shca_qp_type_name(init->qp_type), (u64)init->send_ops_flags);
	if ((init->send_ops_flags & SEND_OP_ATOMIC_WRITE) && !shca_has_wr_atomic_write(context))
		return shca_because(EOPNOTSUPP, "this libibverbs has no ibv_wr_atomic_write");
	return 0;
}

static int refuse_member(const char *name)
{
	return shca_because(EINVAL, "its %s is missing, or belongs to another context", name);
}

static int check_init(struct ibv_context *context, const struct ibv_qp_init_attr_ex *init)
{
	int err = check_features(context, init);

	if (err)
		return err;
	if (init->qp_type == IBV_QPT_XRC_RECV)
		return (init->comp_mask & IBV_QP_INIT_ATTR_XRCD) && init->xrcd ?
			       0 :
			       refuse_member("xrcd");
	if (!(init->comp_mask & IBV_QP_INIT_ATTR_PD) || !init->pd || init->pd->context != context)
		return refuse_member("pd");
	if (!init->send_cq || init->send_cq->context != context)
		return refuse_member("send_cq");
	if (!is_xrc(init) && (!init->recv_cq || init->recv_cq->context != context))
		return refuse_member("recv_cq");
	return init->srq && init->srq->context != context ? refuse_member("srq") : 0;
}

static u32 longest_headers(const struct ibv_qp_init_attr_ex *init)
{
	if (!(init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) || init->qp_type == IBV_QPT_UD)
		return shca_mlx5_longest_headers(init->qp_type == IBV_QPT_UD);
	if (init->send_ops_flags & (IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV))
		return SHCA_MLX5_MW_HEADERS;
	if (init->send_ops_flags &
	    (IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD))
		return SHCA_MLX5_ATOMIC_HEADERS;
	if (init->send_ops_flags & (IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
				    IBV_QP_EX_WITH_RDMA_READ))
		return SHCA_MLX5_RDMA_HEADERS;
	return SHCA_MLX5_SEND_HEADERS;
}

/* The driver cannot size a send queue, since it does not learn which opcodes a QP will use. */
static struct ibv_qp_cap round_up_cap(const struct ibv_qp_init_attr_ex *init)
{
	struct ibv_qp_cap cap = init->cap;
	struct shca_mlx5_sq sq;

	/* The driver refuses what is too much, and explains it with the program's own figures. */
	if (!cap.max_send_wr || cap.max_send_wr > SHCA_MAX_WR || cap.max_send_sge > SHCA_MAX_SGE ||
	    cap.max_inline_data > SHCA_MAX_INLINE)
		return cap;
	sq = shca_mlx5_sq(cap.max_send_wr, cap.max_send_sge, cap.max_inline_data,
			  longest_headers(init), init->qp_type == IBV_QPT_XRC_SEND);
	cap.max_send_wr = min_t(u32, sq.capacity, SHCA_MAX_WR);
	cap.max_inline_data = min_t(u32, sq.inline_bytes, SHCA_MAX_INLINE);
	return cap;
}

static int create_in_driver(struct ibv_context *context, struct softhca_qp *qp,
			    struct ibv_qp_init_attr_ex *init, struct shca_qp_resp *driver)
{
	VERBS_RESPONSE(create_qp, struct shca_qp_resp) resp = {};
	/* Only as much of the caller's structure exists as its mask says. */
	struct ibv_qp_init_attr_ex plain = {
		.qp_context = init->qp_context,
		.qp_type = init->qp_type,
		.sq_sig_all = init->sq_sig_all,
	};
	VERBS_COMMAND(create_qp) cmd = {};
	int err;

	if (init->qp_type == IBV_QPT_XRC_RECV) {
		plain.comp_mask = IBV_QP_INIT_ATTR_XRCD;
		plain.xrcd = init->xrcd;
	} else {
		plain.comp_mask = IBV_QP_INIT_ATTR_PD;
		plain.pd = init->pd;
		plain.send_cq = init->send_cq;
		plain.recv_cq = init->qp_type == IBV_QPT_XRC_SEND ? NULL : init->recv_cq;
		plain.srq = init->srq;
		plain.cap = round_up_cap(init);
	}
	err = shca_verbs(context)->ibv_cmd_create_qp_ex(context, &qp->verbs, &plain, &cmd,
							sizeof(cmd), &resp, sizeof(resp));
	if (!err)
		qp->cap = init->cap = plain.cap;
	*driver = resp.driver;
	return err;
}

struct ibv_qp *shca_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *init)
{
	int err = check_init(context, init);
	struct softhca_qp *qp = err ? NULL : calloc(1, sizeof(*qp));
	struct shca_qp_resp resp;

	if (!err)
		err = qp ? create_in_driver(context, qp, init, &resp) : ENOMEM;
	if (err)
		return shca_refuse(err, qp);
	if (init->qp_type == IBV_QPT_XRC_RECV) {
		shca_init_xrc_target(qp);
		return &qp->verbs.qp;
	}

	qp->checked = shca_buffers_are_checked();
	qp->has_destinations = init->qp_type == IBV_QPT_UD || init->qp_type == IBV_QPT_XRC_SEND;
	qp->signal_flag = init->sq_sig_all ? SHCA_SEND_SIGNALED : 0;
	shca_lock(&to_softhca_context(context)->numbers_lock);
	err = init_qp(qp, &resp);
	shca_unlock(&to_softhca_context(context)->numbers_lock);
	if (!err && (init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		err = shca_add_wr_ex(qp);
	if (err) {
		shca_verbs(context)->ibv_cmd_destroy_qp(&qp->verbs.qp);
		shca_free_qp(qp);
		return shca_refuse(err, NULL);
	}
	shca_count_pd_user(init->pd, 1);
	return &qp->verbs.qp;
}

struct ibv_qp *shca_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	struct ibv_qp_init_attr_ex extended = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd };
	struct ibv_qp *qp;

	/* The extended structure starts with the members of the plain one. */
	memcpy(&extended, init, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	qp = shca_create_qp_ex(pd->context, &extended);
	init->cap = extended.cap;
	return qp;
}

static void purge_completions(struct softhca_qp *qp)
{
	struct ibv_qp *ibv = &qp->verbs.qp;

	if (ibv->send_cq)
		shca_purge_cq(to_softhca_cq(ibv->send_cq), qp, NULL);
	if (ibv->recv_cq && ibv->recv_cq != ibv->send_cq)
		shca_purge_cq(to_softhca_cq(ibv->recv_cq), qp, NULL);
}

static int modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	VERBS_COMMAND(modify_qp) cmd = {};

	return shca_repeat(
		shca_verbs(qp->context)->ibv_cmd_modify_qp(qp, attr, mask, &cmd, sizeof(cmd)));
}

static int reset(struct softhca_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	int err;

	shca_lock(&qp->sq_lock);
	shca_lock(&qp->own_rq.lock);
	err = modify(&qp->verbs.qp, attr, mask);
	if (!err) {
		purge_completions(qp);
		shca_check_emptied(qp, &qp->own_rq);
		shca_drop_grants(qp);
		qp->tail = qp->retired = qp->requester.head = 0;
		if (qp->rq == &qp->own_rq)
			shca_rq_poster_reset(&qp->own_rq.poster);
	}
	shca_unlock(&qp->own_rq.lock);
	shca_unlock(&qp->sq_lock);
	return err;
}

int shca_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	int err;

	/* With no state given, a QP in RESET goes to RESET again. */
	if (mask & IBV_QP_STATE ? attr->qp_state == IBV_QPS_RESET : qp->state == IBV_QPS_RESET)
		return reset(to_softhca_qp(qp), attr, mask);
	if (!(mask & IBV_QP_STATE) || attr->qp_state != IBV_QPS_SQD) {
		err = modify(qp, attr, mask);
		if (!err && (mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_ERR)
			shca_return_buffers_of_qp(to_softhca_qp(qp));
		return err;
	}

	/* The driver cannot see a request that another thread is running. */
	shca_lock(&to_softhca_qp(qp)->sq_lock);
	err = modify(qp, attr, mask);
	shca_unlock(&to_softhca_qp(qp)->sq_lock);
	return err;
}

int shca_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return shca_verbs(qp->context)->ibv_cmd_attach_mcast(qp, gid, lid);
}

int shca_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return shca_verbs(qp->context)->ibv_cmd_detach_mcast(qp, gid, lid);
}

int shca_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init)
{
	VERBS_COMMAND(query_qp) cmd = {};
	int err =
		shca_verbs(qp->context)->ibv_cmd_query_qp(qp, attr, mask, init, &cmd, sizeof(cmd));

	if (!err)
		init->sq_sig_all = !!to_softhca_qp(qp)->signal_flag;
	return err;
}

static int destroy_qp(struct ibv_qp *ibv_qp)
{
	struct softhca_qp *qp = to_softhca_qp(ibv_qp);
	int err = shca_repeat(shca_verbs(ibv_qp->context)->ibv_cmd_destroy_qp(ibv_qp));

	if (err)
		return err;
	shca_fence_if_orphaned(shca_qp_context(qp));

	/* Before the last purge, so that no other thread's poll adds flushed completions. */
	pthread_mutex_lock(&shca_qp_context(qp)->objects_lock);
	qp->leaving = true;
	pthread_mutex_unlock(&shca_qp_context(qp)->objects_lock);
	purge_completions(qp);
	shca_count_pd_user(ibv_qp->pd, -1);
	shca_free_qp(qp);
	return 0;
}

int shca_destroy_qp(struct ibv_qp *qp)
{
	struct shca_lock *lock = &to_softhca_context(qp->context)->numbers_lock;
	int err;

	shca_lock(lock);
	err = destroy_qp(qp);
	shca_unlock(lock);
	return err;
}

shca_outlined static int wait_and_post(struct softhca_qp *qp, struct ibv_send_wr *wr,
				       struct ibv_send_wr **bad)
{
	shca_wait_for_lock(&qp->sq_lock);
	return shca_post_and_unlock(qp, wr, bad);
}

shca_folded int shca_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr,
			       struct ibv_send_wr **bad)
{
	struct softhca_qp *qp = to_softhca_qp(ibv_qp);

	return shca_try_lock(&qp->sq_lock) ? shca_post_and_unlock(qp, wr, bad) :
					     wait_and_post(qp, wr, bad);
}
