// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ibv_wr_*() interface. It fills in a list of ordinary work requests, which ibv_wr_complete()
 * posts once it knows that none will be refused.
 */
#include "providers/softhca/check/check.h"
#include "providers/softhca/direct/direct.h"
#include "providers/softhca/verbs/verbs.h"

static struct ibv_sge *sges_of(struct ibv_send_wr *wr)
{
	return (struct ibv_sge *)(wr + 1);
}

static struct softhca_qp *to_qp(struct ibv_qp_ex *qp)
{
	return container_of(qp, struct softhca_qp, verbs.qp_ex);
}

static struct ibv_send_wr *request_at(const struct shca_batch *batch, u32 index)
{
	return (void *)batch->head + (size_t)index * batch->stride;
}

static void refuse(struct shca_batch *batch, int err)
{
	batch->needs_check = true;
	if (!batch->err)
		batch->err = err;
}

shca_inline struct ibv_send_wr *begin(struct ibv_qp_ex *qp, u8 opcode)
{
	struct shca_batch *batch = &to_qp(qp)->batch;
	struct ibv_send_wr *former = batch->last, *wr = former;
	u32 flags = qp->wr_flags & (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED);

	if (opcode == SHCA_OP_BIND_MW || opcode == SHCA_OP_ATOMIC_WRITE ||
	    unlikely(!shca_op_suits(opcode, to_qp(qp)->requester.type)))
		batch->needs_check = true;
	if (likely(former != batch->spare))
		wr = (void *)former + batch->stride;
	batch->last = former->next = wr;
	wr->wr_id = qp->wr_id;
	wr->sg_list = sges_of(wr);
	wr->num_sge = 0;
	wr->opcode = (enum ibv_wr_opcode)opcode;
	wr->send_flags = flags;
	wr->wr.ud.ah = NULL;
	return wr;
}

static struct ibv_send_wr *begin_rdma(struct ibv_qp_ex *qp, u8 opcode, u32 rkey, u64 addr)
{
	struct ibv_send_wr *wr = begin(qp, opcode);

	wr->wr.rdma.remote_addr = addr;
	wr->wr.rdma.rkey = rkey;
	return wr;
}

static struct ibv_send_wr *begin_atomic(struct ibv_qp_ex *qp, u8 opcode, u32 rkey, u64 addr,
					u64 compare_add)
{
	struct ibv_send_wr *wr = begin(qp, opcode);

	wr->wr.atomic.remote_addr = addr;
	wr->wr.atomic.rkey = rkey;
	wr->wr.atomic.compare_add = compare_add;
	return wr;
}

shca_outlined __cold static void refuse_sges(struct softhca_qp *qp, size_t count)
{
	refuse(&qp->batch, shca_refuse_sges(qp, (long)count));
}

shca_outlined __cold static void refuse_inline(struct softhca_qp *qp, u64 length)
{
	refuse(&qp->batch, shca_refuse_inline(qp, length));
}

static void set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *sges)
{
	struct ibv_send_wr *wr = to_qp(qp)->batch.last;

	if (count > to_qp(qp)->cap.max_send_sge) {
		refuse_sges(to_qp(qp), count);
		return;
	}
	for (size_t i = 0; i < count; i++)
		sges_of(wr)[i] = sges[i];
	wr->num_sge = (int)count;
}

static void set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	set_sge_list(qp, 1, &(struct ibv_sge){ addr, length, lkey });
}

static u8 *inline_data_of(struct ibv_send_wr *wr)
{
	return (u8 *)(sges_of(wr) + 1);
}

shca_inline void make_inline(struct ibv_qp_ex *qp, u32 length)
{
	struct ibv_send_wr *wr = to_qp(qp)->batch.last;

	if (unlikely(shca_op_has_response(wr->opcode)))
		to_qp(qp)->batch.needs_check = true;
	wr->send_flags |= IBV_SEND_INLINE;
	set_sge(qp, 0, (uintptr_t)inline_data_of(wr), length);
}

static void set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
				 const struct ibv_data_buf *buffers)
{
	u8 *data = inline_data_of(to_qp(qp)->batch.last);
	u32 length = 0;

	for (size_t i = 0; i < count; i++) {
		if (buffers[i].length > to_qp(qp)->cap.max_inline_data - length) {
			refuse_inline(to_qp(qp), length + buffers[i].length);
			return;
		}
		if (buffers[i].length)
			shca_move(data + length, buffers[i].addr, buffers[i].length);
		length += buffers[i].length;
	}
	make_inline(qp, length);
}

shca_folded static void set_inline_data(struct ibv_qp_ex *qp, void *addr, size_t length)
{
	set_inline_data_list(qp, 1, &(struct ibv_data_buf){ addr, length });
}

static void set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct ibv_send_wr *wr = to_qp(qp)->batch.last;

	wr->wr.ud.ah = ah;
	wr->wr.ud.remote_qpn = qpn;
	wr->wr.ud.remote_qkey = qkey;
}

static void set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t number)
{
	to_qp(qp)->batch.last->qp_type.xrc.remote_srqn = number;
}

static void build_send(struct ibv_qp_ex *qp)
{
	begin(qp, SHCA_OP_SEND);
}

static void build_send_imm(struct ibv_qp_ex *qp, __be32 imm)
{
	begin(qp, SHCA_OP_SEND_IMM)->imm_data = imm;
}

static void build_send_inv(struct ibv_qp_ex *qp, uint32_t key)
{
	begin(qp, SHCA_OP_SEND_INV)->invalidate_rkey = key;
}

static void build_local_inv(struct ibv_qp_ex *qp, uint32_t key)
{
	begin(qp, SHCA_OP_LOCAL_INV)->invalidate_rkey = key;
}

static void build_bind(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	struct ibv_send_wr *wr = begin(qp, SHCA_OP_BIND_MW);

	wr->bind_mw.mw = mw;
	wr->bind_mw.rkey = rkey;
	wr->bind_mw.bind_info = *info;
}

static void build_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	begin_rdma(qp, SHCA_OP_READ, rkey, addr);
}

static void build_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	begin_rdma(qp, SHCA_OP_WRITE, rkey, addr);
}

static void build_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, __be32 imm)
{
	begin_rdma(qp, SHCA_OP_WRITE_IMM, rkey, addr)->imm_data = imm;
}

static void build_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
			       const void *value)
{
	begin_rdma(qp, SHCA_OP_ATOMIC_WRITE, rkey, addr);
	set_inline_data(qp, (void *)value, sizeof(u64));
}

static void build_compare_swap(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, uint64_t compare,
			       uint64_t swap)
{
	begin_atomic(qp, SHCA_OP_COMPARE_SWAP, rkey, addr, compare)->wr.atomic.swap = swap;
}

static void build_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, uint64_t add)
{
	begin_atomic(qp, SHCA_OP_FETCH_ADD, rkey, addr, add);
}

static void build_unsupported(struct ibv_qp_ex *qp)
{
	refuse(&to_qp(qp)->batch, shca_because(EOPNOTSUPP, "the device has neither TSO nor FLUSH"));
}

static void build_tso(struct ibv_qp_ex *qp, void *header, uint16_t header_size, uint16_t mss)
{
	build_unsupported(qp);
}

static void start(struct ibv_qp_ex *qp)
{
	struct shca_batch *batch = &to_qp(qp)->batch;

	shca_lock(&to_qp(qp)->sq_lock);
	batch->last = batch->head;
	batch->err = 0;
	batch->needs_check = false;
}

static void discard(struct ibv_qp_ex *qp)
{
	shca_unlock(&to_qp(qp)->sq_lock);
}

shca_inline int post(struct softhca_qp *qp)
{
	struct ibv_send_wr *head = qp->batch.head;

	qp->batch.last->next = NULL;
	return shca_post_and_unlock(qp, head->next, &head->next);
}

shca_outlined static int check_and_post(struct softhca_qp *qp)
{
	const struct shca_batch *batch = &qp->batch;
	u32 count = (size_t)((void *)batch->last - (void *)batch->head) / batch->stride;
	int err = batch->err;

	/* A lone request has none before it that would have run. */
	if (count > 1 && !err)
		err = shca_check_batch(qp, batch->head->next, count);
	if (err) {
		discard(&qp->verbs.qp_ex);
		return err;
	}
	return post(qp);
}

static int complete(struct ibv_qp_ex *ibv_qp)
{
	struct softhca_qp *qp = to_qp(ibv_qp);
	const struct shca_batch *batch = &qp->batch;
	u32 room = qp->cap.max_send_wr - shca_sq_used(qp);

	/* Only now is it known whether each datagram has been given its address. */
	if (unlikely(batch->needs_check) || qp->requester.type == SHCA_QPT_UD ||
	    unlikely(batch->last > request_at(batch, room)))
		return check_and_post(qp);
	return post(qp);
}

int shca_add_wr_ex(struct softhca_qp *qp)
{
	size_t stride = sizeof(struct ibv_send_wr) +
			max_t(size_t, qp->cap.max_send_sge * sizeof(struct ibv_sge),
			      sizeof(struct ibv_sge) + ALIGN(qp->cap.max_inline_data, sizeof(u64)));
	struct ibv_qp_ex *ex = &qp->verbs.qp_ex;

	/* Not cleared, so that only the pages that a batch reaches take memory. */
	qp->batch.head = malloc((qp->cap.max_send_wr + 2) * stride);
	if (!qp->batch.head)
		return ENOMEM;
	qp->batch.stride = stride;
	qp->batch.spare = request_at(&qp->batch, qp->cap.max_send_wr + 1);
	qp->batch.last = qp->batch.head;

	ex->wr_start = start;
	ex->wr_complete = complete;
	ex->wr_abort = discard;
	ex->wr_send = build_send;
	ex->wr_send_imm = build_send_imm;
	ex->wr_send_inv = build_send_inv;
	ex->wr_send_tso = build_tso;
	ex->wr_local_inv = build_local_inv;
	ex->wr_bind_mw = build_bind;
	ex->wr_rdma_read = build_read;
	ex->wr_rdma_write = build_write;
	ex->wr_rdma_write_imm = build_write_imm;
	ex->wr_atomic_cmp_swp = build_compare_swap;
	ex->wr_atomic_fetch_add = build_fetch_add;
	ex->wr_set_sge = set_sge;
	ex->wr_set_sge_list = set_sge_list;
	ex->wr_set_inline_data = set_inline_data;
	ex->wr_set_inline_data_list = set_inline_data_list;
	ex->wr_set_ud_addr = set_ud_addr;
	ex->wr_set_xrc_srqn = set_xrc_srqn;
	shca_extend_qp(&qp->verbs, build_atomic_write, build_unsupported);
	shca_guard_wr_ex(ex);
	return 0;
}
