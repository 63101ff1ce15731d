// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks work requests, and writes them into the send queue. */
#include "providers/softhca/provider.h"

#define OPCODE_ATOMIC_WRITE 15
#define KNOWN_FLAGS (SHCA_SEND_FENCE | SHCA_SEND_SIGNALED | SHCA_SEND_SOLICITED | SHCA_SEND_INLINE)

_Static_assert((int)SHCA_OP_SEND == IBV_WR_SEND &&
		       (int)SHCA_OP_FETCH_ADD == IBV_WR_ATOMIC_FETCH_AND_ADD,
	       "opcodes");
_Static_assert((int)SHCA_SEND_SIGNALED == IBV_SEND_SIGNALED &&
		       (int)SHCA_SEND_INLINE == IBV_SEND_INLINE,
	       "flags");

/* Opcodes that verbs has and softhca lacks. Older headers have no name for the last. */
static bool is_unbuilt(u32 opcode)
{
	return opcode >= SHCA_OPCODES && opcode <= OPCODE_ATOMIC_WRITE;
}

shca_inline int encode_inline(const struct shca_qp *qp, struct shca_send_wqe *wqe,
			      const struct ibv_sge *sge, int count)
{
	u32 length = 0;

	if (shca_op_has_response(wqe->opcode))
		return EINVAL;
	for (int i = 0; i < count; i++) {
		if (sge[i].length > qp->cap.max_inline_data - length)
			return EINVAL;
		if (sge[i].length)
			shca_move((u8 *)wqe->sge + length, (void *)(uintptr_t)sge[i].addr,
				  sge[i].length);
		length += sge[i].length;
	}
	wqe->count = length;
	return 0;
}

/* Empty entries are left out, with whatever key they have, as on mlx5. */
shca_inline void encode_list(struct shca_send_wqe *wqe, const struct ibv_sge *sge, int count)
{
	u32 used = 0;

	for (int i = 0; i < count; i++)
		if (likely(sge[i].length))
			wqe->sge[used++] =
				(struct shca_sge){ sge[i].addr, sge[i].length, sge[i].lkey };
	wqe->count = used;
}

shca_inline int encode_target(const struct shca_qp *qp, struct shca_send_wqe *wqe,
			      const struct ibv_send_wr *wr)
{
	if (qp->requester.type == SHCA_QPT_UD) {
		if (unlikely(!wr->wr.ud.ah))
			return EINVAL;
		wqe->av = to_shca_ah(wr->wr.ud.ah)->av;
		wqe->dest_qpn = wr->wr.ud.remote_qpn & SHCA_QPN_MASK;
		wqe->key = wr->wr.ud.remote_qkey;
	} else if (shca_op_is_atomic(wr->opcode)) {
		wqe->remote.addr = wr->wr.atomic.remote_addr;
		wqe->remote.compare_add = wr->wr.atomic.compare_add;
		wqe->remote.swap = wr->wr.atomic.swap;
		wqe->key = wr->wr.atomic.rkey;
	} else if (!shca_op_is_send(wr->opcode)) {
		wqe->remote.addr = wr->wr.rdma.remote_addr;
		wqe->key = wr->wr.rdma.rkey;
	}
	return 0;
}

shca_inline int encode(struct shca_qp *qp, const struct ibv_send_wr *wr)
{
	struct shca_send_wqe *wqe = shca_send_entry(&qp->requester, qp->tail);
	int err;

	if (unlikely(!shca_op_suits(wr->opcode, qp->requester.type)))
		return is_unbuilt(wr->opcode) ? EOPNOTSUPP : EINVAL;
	if (unlikely((u32)wr->num_sge > qp->cap.max_send_sge))
		return EINVAL;
	/* Pairs with the poll that read the slot's wr_id. */
	if (unlikely(qp->tail - shca_load_acquire(&qp->retired) >= qp->cap.max_send_wr))
		return ENOMEM;

	wqe->opcode = wr->opcode;
	wqe->flags = (wr->send_flags & KNOWN_FLAGS) | qp->signal_flag;
	wqe->imm = shca_op_has_imm(wr->opcode) ? wr->imm_data : 0;
	err = encode_target(qp, wqe, wr);
	if (!(wr->send_flags & IBV_SEND_INLINE))
		encode_list(wqe, wr->sg_list, wr->num_sge);
	else if (!err)
		err = encode_inline(qp, wqe, wr->sg_list, wr->num_sge);
	if (unlikely(err))
		return err;

	qp->wr_ids[qp->tail++ & qp->requester.mask] = wr->wr_id;
	return 0;
}

int shca_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct shca_qp *qp = to_shca_qp(ibv_qp);
	int err;

	shca_lock(&qp->sq_lock);
	err = shca_load(&qp->requester.record->state) < SHCA_QPS_RTS ? EINVAL : 0;
	while (wr && !err) {
		err = encode(qp, wr);
		if (likely(!err))
			wr = wr->next;
	}
	if (unlikely(err))
		*bad = wr;
	if (likely(qp->requester.head != qp->tail))
		shca_submit(qp);
	shca_unlock(&qp->sq_lock);
	return err;
}
