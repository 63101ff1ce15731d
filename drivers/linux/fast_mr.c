// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel consumer's regions for fast registration. Mapping pages into one takes no lock. */
#include "drivers/common/verbs/fast_mr.h"

#include <linux/sizes.h>

#include "drivers/linux/verbs.h"

/* NVMe maps in pages of this size, whatever the machine's. */
#define MIN_PAGE_SIZE SZ_4K

struct shca_ib_fast_mr {
	struct shca_ib_mr mr; /* first, so that deregistration frees all of it */
	struct shca_fast_mr fast;
	u64 pages[];
};

static struct shca_ib_fast_mr *to_fast_mr(struct ib_mr *mr)
{
	return container_of(mr, struct shca_ib_fast_mr, mr.ib);
}

struct ib_mr *shca_ib_alloc_mr(struct ib_pd *ib_pd, enum ib_mr_type type, u32 max_pages)
{
	struct shca_ib_pd *pd = to_shca_pd(ib_pd);
	struct shca_ib_fast_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!max_pages || max_pages > SHCA_MAX_FAST_PAGES)
		return ERR_PTR(-EINVAL);
	mr = kvzalloc(struct_size(mr, pages, 2 * max_pages), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	mr->fast.capacity = max_pages;
	mr->fast.mapped.pages = mr->pages;
	mr->fast.registered.pages = mr->pages + max_pages;
	return shca_ib_mr_finish(
		&mr->mr,
		shca_call(pd->context, shca_mr_create_fast(pd->model, &mr->fast, &mr->mr.model)));
}

/* The device has no DMA, so the address is a pointer. */
static int add_page(struct ib_mr *mr, u64 addr)
{
	struct shca_fast_mr *fast = &to_fast_mr(mr)->fast;
	u32 count = fast->mapped.count;

	if (count >= fast->capacity)
		return -ENOMEM;
	fast->mapped.pages[count] = addr;
	shca_store(&fast->mapped.count, count + 1);
	return 0;
}

int shca_ib_map_mr_sg(struct ib_mr *mr, struct scatterlist *list, int count, unsigned int *offset)
{
	struct shca_page_list *mapped;

	if (mr->type != IB_MR_TYPE_MEM_REG || mr->page_size < MIN_PAGE_SIZE ||
	    !is_power_of_2(mr->page_size))
		return -EINVAL;
	mapped = &to_fast_mr(mr)->fast.mapped;
	shca_store(&mapped->count, 0);
	shca_store(&mapped->shift, ilog2(mr->page_size));
	return ib_sg_to_pages(mr, list, count, offset, add_page);
}
