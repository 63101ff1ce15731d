/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a provider is granted for the direct path. "context" is the caller. */
#ifndef SHCA_COMMON_ENGINE_GRANT_H
#define SHCA_COMMON_ENGINE_GRANT_H

#include "drivers/common/verbs/mr.h"
#include "drivers/common/verbs/qp.h"

int shca_method_grant(struct shca_context *context, const struct shca_grant_req *req,
		      struct shca_grant_resp *resp);
int shca_method_recall(struct shca_context *context, const struct shca_recall_req *req);
int shca_method_map(struct shca_context *context, const struct shca_map_req *req,
		    struct shca_map_resp *resp);

/* Each returns NULL unless the object exists and the caller may reach it directly. */
struct shca_context *shca_find_peer(struct shca_context *context, u32 peer);
/* A context's owner also reaches its readers, when it serves their long copies. */
struct shca_context *shca_find_peer_or_reader(struct shca_context *context, u32 id);
struct shca_mr *shca_find_copy_target(struct shca_context *context,
				      const struct shca_copy_req *req);
struct shca_mappable *shca_find_mappable(struct shca_context *context, u64 mmap_offset);

void shca_count_wrong_key(const struct shca_qp *sender, struct shca_qp *target);

#endif
