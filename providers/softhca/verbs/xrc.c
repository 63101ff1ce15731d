// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* XRC domains and their target QPs, which are wholly the driver's. */
#include "providers/softhca/verbs/verbs.h"

struct ibv_xrcd *shca_open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *init)
{
	struct verbs_xrcd *xrcd = calloc(1, sizeof(*xrcd));
	struct ib_uverbs_open_xrcd_resp resp = {};
	VERBS_COMMAND(open_xrcd) cmd = {};
	int err;

	if (!xrcd)
		return NULL;
	err = shca_verbs(context)->ibv_cmd_open_xrcd(context, xrcd, sizeof(*xrcd), init, &cmd,
						     sizeof(cmd), &resp, sizeof(resp));
	return err ? shca_refuse(err, xrcd) : &xrcd->xrcd;
}

int shca_close_xrcd(struct ibv_xrcd *ibv_xrcd)
{
	struct verbs_xrcd *xrcd = container_of(ibv_xrcd, struct verbs_xrcd, xrcd);
	int err = shca_verbs(ibv_xrcd->context)->ibv_cmd_close_xrcd(xrcd);

	if (!err)
		free(xrcd);
	return err;
}

void shca_init_xrc_target(struct softhca_qp *qp)
{
	static struct shca_qp_record always_in_reset;

	qp->requester.record = &always_in_reset;
}

struct ibv_qp *shca_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	struct ib_uverbs_create_qp_resp resp = {};
	struct softhca_qp *qp = calloc(1, sizeof(*qp));
	VERBS_COMMAND(open_qp) cmd = {};
	int err;

	if (!qp)
		return NULL;
	err = shca_verbs(context)->ibv_cmd_open_qp(context, &qp->verbs, sizeof(qp->verbs), attr,
						   &cmd, sizeof(cmd), &resp, sizeof(resp));
	if (err)
		return shca_refuse(err, qp);
	shca_init_xrc_target(qp);
	return &qp->verbs.qp;
}
