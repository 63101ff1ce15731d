// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * On the way out, the hop pointer goes from 0 to the hop count and one beyond, which is the agent.
 * On the way back it goes down to 0 again.
 */
#include "drivers/common/management/directed.h"

#define ADAPTER_PORT 1

#define HOP(kind, next) ((struct shca_hop){ SHCA_HOP_##kind, next })

static bool is_returning(const struct shca_smp *smp)
{
	return be16_to_cpu(smp->header.status) & SHCA_SMP_RETURNING;
}

/* Those at the two ends of the way that it is going now. */
static u16 first_lid(const struct shca_smp *smp)
{
	return be16_to_cpu(is_returning(smp) ? smp->dr_dlid : smp->dr_slid);
}

static u16 last_lid(const struct shca_smp *smp)
{
	return be16_to_cpu(is_returning(smp) ? smp->dr_slid : smp->dr_dlid);
}

static bool is_well_formed(const struct shca_smp *smp)
{
	return smp->header.hop_count < SHCA_SMP_PATH_SIZE &&
	       smp->header.hop_pointer <= smp->header.hop_count + 1;
}

/* The hop count at the start of either way, 0 at its last node, and -1 beyond that. */
static int hops_left(const struct shca_smp *smp)
{
	const struct shca_mad_header *header = &smp->header;

	return is_returning(smp) ? header->hop_pointer - 1 :
				   header->hop_count - header->hop_pointer;
}

static void record_arrival(struct shca_smp *smp, u8 port)
{
	if (!is_returning(smp) && smp->header.hop_pointer && hops_left(smp) >= 0)
		smp->return_path[smp->header.hop_pointer] = port;
}

static struct shca_hop advance(struct shca_smp *smp)
{
	const u8 *path = is_returning(smp) ? smp->return_path : smp->initial_path;
	int left = hops_left(smp);

	if (left < 0)
		return HOP(LOCAL, 0);
	smp->header.hop_pointer += is_returning(smp) ? -1 : 1;
	if (left)
		return HOP(PORT, path[smp->header.hop_pointer]);
	return last_lid(smp) == SHCA_PERMISSIVE_LID ? HOP(LOCAL, 0) : HOP(LID, last_lid(smp));
}

bool shca_directed_starts_here(const struct shca_smp *smp)
{
	return smp->header.class == SHCA_CLASS_DIRECTED && first_lid(smp) == SHCA_PERMISSIVE_LID;
}

struct shca_hop shca_directed_leave_adapter(struct shca_smp *smp)
{
	struct shca_hop hop;

	if (!is_well_formed(smp) || (hops_left(smp) > 0 && hops_left(smp) != smp->header.hop_count))
		return HOP(DISCARD, 0);
	hop = advance(smp);
	if (hop.kind == SHCA_HOP_LID || (hop.kind == SHCA_HOP_PORT && hop.next != ADAPTER_PORT))
		return HOP(DISCARD, 0);
	return hop;
}

struct shca_hop shca_directed_cross_switch(struct shca_smp *smp, u8 arrival)
{
	if (!is_well_formed(smp))
		return HOP(DISCARD, 0);
	record_arrival(smp, arrival);
	return advance(smp);
}

bool shca_directed_enter_adapter(struct shca_smp *smp)
{
	if (!is_well_formed(smp) || hops_left(smp) > 0)
		return false;
	record_arrival(smp, ADAPTER_PORT);
	return advance(smp).kind == SHCA_HOP_LOCAL;
}
