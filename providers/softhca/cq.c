// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, arming and destroying completion queues. */
#include "providers/softhca/provider.h"
#include "transport/cq_consumer.h"

struct ibv_cq *shca_create_cq(struct ibv_context *ibv_context, int entries,
			      struct ibv_comp_channel *channel, int vector)
{
	struct shca_context *context = to_shca_context(ibv_context);
	VERBS_RESPONSE(create_cq, struct shca_cq_resp) resp = {};
	struct shca_cq *cq = calloc(1, sizeof(*cq));
	VERBS_COMMAND(create_cq) cmd = {};
	void *memory;
	int err;

	if (!cq)
		return NULL;
	err = shca_verbs(ibv_context)
		      ->ibv_cmd_create_cq(ibv_context, entries, channel, vector, &cq->ibv, &cmd,
					  sizeof(cmd), &resp, sizeof(resp));
	if (err)
		return shca_refuse(err, cq);

	memory = shca_map_own(context, resp.driver.cq.place);
	if (!memory) {
		err = errno;
		shca_verbs(ibv_context)->ibv_cmd_destroy_cq(&cq->ibv);
		return shca_refuse(err, cq);
	}
	shca_cq_ring_init(&cq->ring, &resp.driver.cq, memory, context);
	return &cq->ibv;
}

int shca_destroy_cq(struct ibv_cq *cq)
{
	int err = shca_verbs(cq->context)->ibv_cmd_destroy_cq(cq);

	if (!err)
		free(to_shca_cq(cq));
	return err;
}

int shca_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	shca_cq_arm(&to_shca_cq(cq)->ring, solicited_only);
	return 0;
}
