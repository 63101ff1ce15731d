// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What keys grant: regions and windows. */
#include "tests/property/reference.h"

#define REMOTE_WRITING (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

static bool holds(uint64_t iova, struct range range, uint64_t addr, uint64_t length)
{
	return addr >= iova && addr - iova <= range.length &&
	       length <= range.length - (addr - iova);
}

static struct region *find_region(struct side *side, const struct domain *pd, struct ibv_sge sge,
				  unsigned int access)
{
	for (EACH(region, side->regions))
		if (region->ibv && region->key == sge.lkey && region->pd == pd &&
		    (region->access & access) == access &&
		    holds(region->iova, region->range, sge.addr, sge.length))
			return region;
	return NULL;
}

uint8_t *reference_local_bytes(struct side *side, const struct domain *pd, struct ibv_sge sge,
			       unsigned int access)
{
	const struct region *region = find_region(side, pd, sge, access);

	return region ? side->expected + region->range.offset + (sge.addr - region->iova) : NULL;
}

/* Whatever tag it has now. */
static struct window *find_window(struct qp *qp, uint32_t key)
{
	for (EACH(window, qp->side->windows))
		if (window->ibv && window->pd == qp->pd && !((window->key ^ key) & ~KEY_TAG))
			return window;
	return NULL;
}

static struct window *find_open_window(struct qp *qp, uint32_t key)
{
	struct window *window = find_window(qp, key);

	if (!window || !window->bound || window->key != key)
		return NULL;
	return window->ibv->type == IBV_MW_TYPE_1 || window->qpn == qp->qpn ? window : NULL;
}

uint8_t *reference_remote_bytes(struct qp *qp, struct ibv_sge sge, unsigned int access)
{
	const struct window *window = find_open_window(qp, sge.lkey);

	if (!window)
		return reference_local_bytes(qp->side, qp->pd, sge, access);
	if (!(window->access & access) || !holds(window->iova, window->range, sge.addr, sge.length))
		return NULL;
	return qp->side->expected + window->range.offset + (sge.addr - window->iova);
}

bool reference_bind(struct qp *qp, const struct send *send)
{
	const struct ibv_mw_bind_info *info = &send->wr.bind_mw.bind_info;
	const bool zero_based = info->mw_access_flags & IBV_ACCESS_ZERO_BASED;
	const bool writes = info->mw_access_flags & REMOTE_WRITING;
	struct window *window = find_window(qp, send->wr.bind_mw.rkey);
	struct region *region = find_region(
		qp->side, qp->pd, (struct ibv_sge){ info->addr, info->length, send->region_key },
		IBV_ACCESS_MW_BIND | (writes ? IBV_ACCESS_LOCAL_WRITE : 0));

	if (!window || (info->length && !region))
		return false;
	if (window->ibv->type == IBV_MW_TYPE_1 ? zero_based : window->bound)
		return false;

	qp->side->former_key = window->key;
	window->key = send->wr.bind_mw.rkey;
	window->bound = info->length || window->ibv->type == IBV_MW_TYPE_2;
	window->qpn = qp->qpn;
	window->region = info->length ? region : NULL;
	window->access = info->mw_access_flags;
	window->iova = zero_based ? 0 : info->addr;
	window->range.offset =
		info->length ? region->range.offset + (info->addr - region->iova) : 0;
	window->range.length = info->length;
	return true;
}

bool reference_invalidate(struct qp *qp, uint32_t key)
{
	struct window *window = find_open_window(qp, key);

	if (!window || window->ibv->type != IBV_MW_TYPE_2)
		return false;
	window->bound = false;
	return true;
}

int reference_check_access(unsigned int access)
{
	return (access & REMOTE_WRITING) && !(access & IBV_ACCESS_LOCAL_WRITE) ? EINVAL : 0;
}

bool reference_backs_window(const struct side *side, const struct region *region)
{
	for (EACH(window, side->windows))
		if (window->ibv && window->bound && window->region == region)
			return true;
	return false;
}
