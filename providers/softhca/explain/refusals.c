// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Refusals that the device model never sees: those of libibverbs, of the kernel's RDMA core, and of
 * what stands in for it. Each function is given a verb that has failed with "err", finds the cause
 * in its arguments if it is there, and passes it to shca_because().
 */
#include <fcntl.h>

#include "providers/softhca/explain/explain.h"
#include "providers/softhca/verbs/verbs.h"
#include "transport/explain/checks.h"

#define LAST_QP_ATTR IBV_QP_DEST_QPN

void shca_why_busy(int err, const char *why)
{
	if (err == EBUSY)
		shca_because(err, "%s", why);
}

bool shca_why_port(int err, struct ibv_context *context, u32 port)
{
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);

	return shca_check_port(port, to_softhca_context(context)->driver.ports, &text) &&
	       shca_because(err, "%s", why);
}

void shca_why_open_xrcd(int err, const struct ibv_xrcd_init_attr *init)
{
	const u32 mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS;

	if (init->comp_mask != mask)
		shca_because(
			err,
			"comp_mask is 0x%x, not IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS",
			init->comp_mask);
	else if (err == EBADF)
		shca_because(err, "descriptor %d is not open", init->fd);
	else if (err == EAGAIN)
		shca_because(err, "the file has no XRC domain, and oflags has no O_CREAT");
	else if (err == EINVAL && (init->oflags & O_EXCL))
		shca_because(err, "the file has an XRC domain already, and oflags has O_EXCL");
	else if (err == ENOMEM)
		shca_because(
			err,
			"the fabric has all the XRC domains that it can, or memory has run out");
}

void shca_why_reg_mr(int err, void *addr, size_t length, u64 iova, int access)
{
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);

	if (shca_check_range((uintptr_t)addr, length, iova, &text) ||
	    shca_check_access(access, &text))
		shca_because(err, "%s", why);
	else if (err == EFAULT)
		shca_because(err, "not all of the %zu bytes at %p are mapped and %s", length, addr,
			     access & IBV_ACCESS_LOCAL_WRITE ? "writable" : "readable");
}

void shca_why_rereg_mr(int err, const struct verbs_mr *mr, int flags, void *addr, size_t length,
		       int access)
{
	if (!(flags & IBV_REREG_MR_CHANGE_TRANSLATION)) {
		addr = mr->mr.addr;
		length = mr->mr.length;
	}
	shca_why_reg_mr(err, addr, length, (uintptr_t)addr,
			flags & IBV_REREG_MR_CHANGE_ACCESS ? access : mr->access);
}

void shca_why_alloc_mw(int err, u32 type)
{
	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		shca_because(err, "the type is %u, not 1 or 2", type);
}

void shca_why_create_cq(int err, struct ibv_context *context,
			const struct ibv_comp_channel *channel, u32 vector)
{
	if (vector >= (u32)context->num_comp_vectors)
		shca_because(err, "comp_vector is %d, and must be 0 to %d", (int)vector,
			     context->num_comp_vectors - 1);
	else if (channel && channel->context != context)
		shca_because(err, "the completion channel belongs to another context");
}

void shca_why_create_qp(int err, struct ibv_srq *srq)
{
	if (err == EINVAL && srq && to_softhca_srq(srq)->verbs.cq)
		shca_because(err, SHCA_NO_SRQ_IN_XRC);
}

void shca_why_open_qp(int err, const struct ibv_qp_open_attr *attr)
{
	const u32 mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;

	if ((attr->comp_mask & mask) != mask)
		shca_because(err, "comp_mask needs IBV_QP_OPEN_ATTR_NUM, _XRCD and _TYPE");
	else if (attr->qp_type != IBV_QPT_XRC_RECV)
		shca_because(err, "only a QP of type IBV_QPT_XRC_RECV can be opened");
	else if (err == EINVAL)
		shca_because(err, "the XRC domain has no QP %u", attr->qp_num);
}

static bool explain_mask(int err, u32 mask)
{
	u32 unknown = mask & ~(2 * LAST_QP_ATTR - 1);

	if (unknown & IBV_QP_RATE_LIMIT)
		return shca_because(err, "the device has no IBV_QP_RATE_LIMIT");
	return unknown && shca_because(err, "the mask has unknown bits 0x%x", unknown);
}

static bool explain_state(int err, const char *name, u32 state)
{
	return state > IBV_QPS_ERR && shca_because(err, "%s is %u, which is no state", name, state);
}

void shca_why_modify_qp(int err, struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	if (explain_mask(err, mask) ||
	    ((mask & IBV_QP_STATE) && explain_state(err, "qp_state", attr->qp_state)) ||
	    ((mask & IBV_QP_CUR_STATE) && explain_state(err, "cur_qp_state", attr->cur_qp_state)) ||
	    ((mask & IBV_QP_PORT) && shca_why_port(err, qp->context, attr->port_num)) ||
	    ((mask & IBV_QP_AV) && shca_check_ah_attr(qp->context, &attr->ah_attr, err)))
		return;
	if (mask & IBV_QP_ALT_PATH)
		shca_because(err, "the device has no alternate paths");
	else if (err == EPERM && (mask & IBV_QP_QKEY))
		shca_because(err, "Q_Key 0x%x has its top bit set, which needs CAP_NET_RAW",
			     attr->qkey);
	/* The core compares the vector's port with the one that the QP has yet to be given. */
	else if ((mask & IBV_QP_AV) && (mask & IBV_QP_STATE) && qp->state == IBV_QPS_RESET)
		shca_because(err, "a QP cannot go from RESET to %s",
			     shca_state_name(attr->qp_state));
	else if ((mask & IBV_QP_AV) &&
		 (err == ENETUNREACH || err == EHOSTUNREACH || err == ETIMEDOUT))
		shca_because(err, "the kernel found no way to the dgid");
}

static struct shca_gid gid_of(const union ibv_gid *gid)
{
	return (struct shca_gid){ gid->global.subnet_prefix, gid->global.interface_id };
}

void shca_why_attach_mcast(int err, struct ibv_qp *qp, const union ibv_gid *gid, u16 lid)
{
	struct shca_gid mgid = gid_of(gid);
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);

	if (shca_check_group(qp->qp_type, &mgid, lid,
			     to_softhca_context(qp->context)->driver.ethernet, &text))
		shca_because(err, "%s", why);
}

void shca_why_detach_mcast(int err, const union ibv_gid *gid, u16 lid)
{
	struct shca_gid mgid = gid_of(gid);

	if (err == EINVAL)
		shca_because(err, SHCA_NOT_ATTACHED, SHCA_GID_ARGS(&mgid), lid);
}
