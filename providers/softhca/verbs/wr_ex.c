// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ibv_wr_*() interface. It fills in a list of ordinary work requests, which ibv_wr_complete()
 * posts once it knows that none will be refused.
 */
#include "providers/softhca/check/check.h"
#include "providers/softhca/direct/direct.h"
#include "providers/softhca/verbs/verbs.h"

/*
 * There is a request for each place in the queue, and one more for all that do not fit. Each is
 * followed by its scatter list, or by one entry and a copy of the inline data.
 */
struct shca_wr_ex {
	struct ibv_send_wr *last; /* the one being built */
	struct ibv_send_wr *next;
	u32 count;
	u32 stride;
	int err;
	struct ibv_send_wr first[];
};

static struct ibv_sge *sges_of(struct ibv_send_wr *wr)
{
	return (struct ibv_sge *)(wr + 1);
}

static struct softhca_qp *to_qp(struct ibv_qp_ex *qp)
{
	return container_of(qp, struct softhca_qp, verbs.qp_ex);
}

static void refuse(struct shca_wr_ex *wr_ex, int err)
{
	if (!wr_ex->err)
		wr_ex->err = err;
}

static struct ibv_send_wr *begin(struct ibv_qp_ex *qp, u8 opcode)
{
	struct shca_wr_ex *wr_ex = to_qp(qp)->wr_ex;
	struct ibv_send_wr *wr = wr_ex->last = wr_ex->next;

	if (likely(wr_ex->count < to_qp(qp)->cap.max_send_wr))
		wr->next = wr_ex->next = (void *)wr + wr_ex->stride;
	wr_ex->count++;
	wr->sg_list = sges_of(wr);
	wr->wr_id = qp->wr_id;
	wr->opcode = (enum ibv_wr_opcode)opcode;
	wr->send_flags = qp->wr_flags & (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED);
	wr->num_sge = 0;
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

static void set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *sges)
{
	struct shca_wr_ex *wr_ex = to_qp(qp)->wr_ex;
	struct ibv_send_wr *wr = wr_ex->last;

	if (count > to_qp(qp)->cap.max_send_sge) {
		refuse(wr_ex, shca_refuse_sges(to_qp(qp), (long)count));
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

static void set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
				 const struct ibv_data_buf *buffers)
{
	struct shca_wr_ex *wr_ex = to_qp(qp)->wr_ex;
	u8 *data = (u8 *)(sges_of(wr_ex->last) + 1);
	u32 length = 0;

	for (size_t i = 0; i < count; i++) {
		if (buffers[i].length > to_qp(qp)->cap.max_inline_data - length) {
			refuse(wr_ex, shca_refuse_inline(to_qp(qp), length + buffers[i].length));
			return;
		}
		if (buffers[i].length)
			shca_move(data + length, buffers[i].addr, buffers[i].length);
		length += buffers[i].length;
	}
	wr_ex->last->send_flags |= IBV_SEND_INLINE;
	set_sge(qp, 0, (uintptr_t)data, length);
}

static void set_inline_data(struct ibv_qp_ex *qp, void *addr, size_t length)
{
	set_inline_data_list(qp, 1, &(struct ibv_data_buf){ addr, length });
}

static void set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct ibv_send_wr *wr = to_qp(qp)->wr_ex->last;

	wr->wr.ud.ah = ah;
	wr->wr.ud.remote_qpn = qpn;
	wr->wr.ud.remote_qkey = qkey;
}

static void set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t number)
{
	to_qp(qp)->wr_ex->last->qp_type.xrc.remote_srqn = number;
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
	refuse(to_qp(qp)->wr_ex, shca_because(EOPNOTSUPP, "the device has neither TSO nor FLUSH"));
}

static void build_tso(struct ibv_qp_ex *qp, void *header, uint16_t header_size, uint16_t mss)
{
	build_unsupported(qp);
}

static void start(struct ibv_qp_ex *ibv_qp)
{
	struct softhca_qp *qp = to_qp(ibv_qp);

	shca_lock(&qp->sq_lock);
	qp->wr_ex->next = qp->wr_ex->first;
	qp->wr_ex->count = 0;
	qp->wr_ex->err = 0;
}

static void discard(struct ibv_qp_ex *qp)
{
	shca_unlock(&to_qp(qp)->sq_lock);
}

static int complete(struct ibv_qp_ex *ibv_qp)
{
	struct softhca_qp *qp = to_qp(ibv_qp);
	struct shca_wr_ex *wr_ex = qp->wr_ex;
	int err = wr_ex->err;

	/* A lone request has none before it that would have run. */
	if (wr_ex->count > 1 && !err)
		err = shca_check_batch(qp, wr_ex->first, wr_ex->count);
	if (unlikely(err || !wr_ex->count)) {
		discard(ibv_qp);
		return err;
	}
	wr_ex->last->next = NULL;
	return shca_post_and_unlock(qp, wr_ex->first, &wr_ex->next);
}

int shca_add_wr_ex(struct softhca_qp *qp)
{
	size_t stride = sizeof(struct ibv_send_wr) +
			max_t(size_t, qp->cap.max_send_sge * sizeof(struct ibv_sge),
			      sizeof(struct ibv_sge) + ALIGN(qp->cap.max_inline_data, sizeof(u64)));
	struct ibv_qp_ex *ex = &qp->verbs.qp_ex;

	/* Not cleared, so that only the pages that a batch reaches take memory. */
	qp->wr_ex = malloc(sizeof(*qp->wr_ex) + (qp->cap.max_send_wr + 1) * stride);
	if (!qp->wr_ex)
		return ENOMEM;
	qp->wr_ex->last = qp->wr_ex->first;
	qp->wr_ex->stride = stride;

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
