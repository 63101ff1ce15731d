// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/explain/checks.h"

#define PERMISSIVE_LID 0xffff

#define ACCESS_HUGETLB (1U << 7)
#define ACCESS_OPTIONAL 0x3ff00000U /* hints that a device may ignore */

#define refuse(err, ...) (shca_text_add(why, __VA_ARGS__), (err))

int shca_check_access(u32 access, struct shca_text *why)
{
	u32 unknown = access & ~(SHCA_ACCESS_RIGHTS | ACCESS_HUGETLB | ACCESS_OPTIONAL);
	u32 writing = access & (SHCA_ACCESS_REMOTE_WRITE | SHCA_ACCESS_REMOTE_ATOMIC);

	if (unknown)
		return refuse(-EOPNOTSUPP, "a region cannot have %s (0x%x)",
			      shca_access_name(unknown), unknown);
	if (writing && !(access & SHCA_ACCESS_LOCAL_WRITE))
		return refuse(-EINVAL, "%s needs IBV_ACCESS_LOCAL_WRITE too",
			      shca_access_name(writing));
	return 0;
}

int shca_check_range(u64 addr, u64 length, u64 iova, struct shca_text *why)
{
	/* Each page is pinned, or at least touched. */
	u64 longest = shca_machine_memory();

	/* No bytes in the middle of a page cover that page, and Linux accepts them. */
	if ((!length && !(addr & (shca_page_bytes() - 1))) || length > longest)
		return refuse(-EINVAL, "the length is %llu, and must be 1 to %llu", length,
			      longest);
	if (addr + length < addr || (length && iova + (length - 1) < iova))
		return refuse(-EINVAL, "%llu bytes at 0x%llx run past the end of the address space",
			      length, max_t(u64, addr, iova));
	if ((addr ^ iova) & (shca_page_bytes() - 1))
		return refuse(-EINVAL,
			      "addr 0x%llx and iova 0x%llx have different offsets in their pages",
			      addr, iova);
	return 0;
}

int shca_check_port(u32 port, u32 ports, struct shca_text *why)
{
	if (port < 1 || port > ports)
		return refuse(-EINVAL,
			      "port_num is %u, but ports count from 1 and the device has %u", port,
			      ports);
	return 0;
}

static int refuse_source(const struct shca_av *av, const struct shca_gid *sgid,
			 struct shca_text *why)
{
	if (shca_gid_is_empty(sgid))
		return refuse(-EINVAL, "sgid_index %u is an empty entry of the GID table",
			      av->gid_index);
	return refuse(
		-EINVAL, "sgid_index %u is an %s address, and dgid " SHCA_GID_FORMAT " is not",
		av->gid_index, shca_gid_is_ipv4(sgid) ? "IPv4" : "IPv6", SHCA_GID_ARGS(&av->dgid));
}

int shca_check_av(const struct shca_av *av, u32 ports, u32 gid_table_length, bool ethernet,
		  const struct shca_gid *sgid, struct shca_text *why)
{
	if (shca_av_is_valid(av, ports, gid_table_length, ethernet)) {
		if (!av->global || !sgid || shca_av_suits_source(av, sgid, ethernet))
			return 0;
		return refuse_source(av, sgid, why);
	}
	shca_text_add(why, "in the address vector, ");
	if (shca_check_port(av->port, ports, why))
		return -EINVAL;
	if (!av->global)
		return refuse(-EINVAL, "is_global is 0, but Ethernet needs a GRH");
	return refuse(-EINVAL, "sgid_index is %u, but the GID table has %u entries", av->gid_index,
		      gid_table_length);
}

int shca_check_group(u32 qp_type, const struct shca_gid *mgid, u16 mlid, bool ethernet,
		     struct shca_text *why)
{
	if (qp_type != SHCA_QPT_UD)
		return refuse(-EINVAL, "the QP is %s, and only UD has multicast",
			      shca_qp_type_name(qp_type));
	if (!shca_gid_is_multicast(mgid, ethernet))
		return refuse(-EINVAL, SHCA_GID_FORMAT " is not a multicast GID",
			      SHCA_GID_ARGS(mgid));
	if (!ethernet && (mlid < SHCA_FIRST_MULTICAST_LID || mlid == PERMISSIVE_LID))
		return refuse(-EINVAL, "LID 0x%x is not a multicast LID, from 0xc000 to 0xfffe",
			      mlid);
	return 0;
}
