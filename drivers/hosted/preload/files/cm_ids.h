/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What a process remembers of its rdma_cm ids, so that it can remove and destroy them by itself if
 * the daemon dies. The caller makes one call at a time.
 */
#ifndef SHCA_PRELOAD_FILES_CM_IDS_H
#define SHCA_PRELOAD_FILES_CM_IDS_H

#include <rdma/rdma_user_cm.h>

#include "util/table.h"

#define SHCA_CM_MAX_BODY 512

struct shca_cm_command {
	struct rdma_ucm_cmd_hdr header;
	union {
		/* Any other command that has a response begins with its address. */
		u64 response;
		struct rdma_ucm_create_id create_id;
		struct rdma_ucm_destroy_id destroy_id;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_set_option set_option;
		struct rdma_ucm_migrate_id migrate_id;
		struct rdma_ucm_join_ip_mcast join_ip_mcast;
		struct rdma_ucm_join_mcast join_mcast;
		char bytes[SHCA_CM_MAX_BODY];
	};
};

union shca_cm_response {
	struct rdma_ucm_create_id_resp created;
	struct rdma_ucm_destroy_id_resp destroyed;
	struct rdma_ucm_event_resp event;
	char bytes[SHCA_CM_MAX_BODY];
};

/* Those of one channel. */
struct shca_cm_ids {
	struct shca_table by_handle;
	u32 next_to_remove;
};

/* Takes note of a command that the daemon has run. */
void shca_cm_ids_note(struct shca_cm_ids *ids, const struct shca_cm_command *command,
		      const union shca_cm_response *response);
void shca_cm_ids_move(struct shca_cm_ids *from, struct shca_cm_ids *to, u32 handle);

/* Answers in a dead daemon's place. Returns the size of the response, or -EIO. */
ssize_t shca_cm_ids_stand_in(struct shca_cm_ids *ids, const struct shca_cm_command *command,
			     union shca_cm_response *response);

void shca_cm_ids_uninit(struct shca_cm_ids *ids);

#endif
