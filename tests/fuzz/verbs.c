// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/fuzz/verbs.h"

#include <unistd.h>

#include "transport/exec/request.h"

#define WORD 4
#define WRITE_LENGTH 9000
#define ROCE_V2_IPV4_INDEX 3
#define MEMLOCK (64 << 20)

const void *command(unsigned int client, u32 number, enum enclosure enclosure, struct iovec body,
		    struct iovec extra)
{
	const struct ib_uverbs_cmd_hdr header = { number, (sizeof(header) + body.iov_len) / WORD,
						  SHCA_MAX_RESPONSE / WORD };

	return (const u64 *)ASK(client, SHCA_REQ_COMMAND, enclosure, PART(header), body, extra) + 1;
}

/* Some of its pages are in the page file. */
static void register_region(struct user *user)
{
	const u64 page = getpagesize();
	const struct ib_uverbs_reg_mr req = { .start = REGION_ADDR,
					      .length = REGION_SIZE,
					      .hca_va = REGION_ADDR,
					      .pd_handle = user->pd,
					      .access_flags = 0x1f };
	const struct {
		struct shca_pinning pinning;
		struct shca_extent extents[2];
	} pages = { .extents = { { REGION_ADDR, page, 0 },
				 { REGION_ADDR + 2 * page, page, page } } };
	const struct ib_uverbs_reg_mr_resp *resp =
		command(user->client, IB_USER_VERBS_CMD_REG_MR, PAGE_FILE, PART(req), PART(pages));

	user->mr_id = ((const u64 *)resp)[-1];
	user->mr = resp->mr_handle;
	user->key = resp->lkey;
}

static const struct ib_uverbs_create_qp_resp *create_qp(const struct user *user, u8 type)
{
	return CREATE(user->client, CREATE_QP, create_qp, .pd_handle = user->pd,
		      .send_cq_handle = user->cq, .recv_cq_handle = user->cq,
		      .srq_handle = user->srq, .is_srq = type == IBV_QPT_UD, .qp_type = type,
		      .max_send_wr = 4, .max_recv_wr = 4, .max_send_sge = 1, .max_recv_sge = 1);
}

static void create_queues(struct user *user)
{
	const struct ib_uverbs_create_srq_resp *srq;
	const struct ib_uverbs_create_cq_resp *cq;
	const struct ib_uverbs_create_qp_resp *qp;

	COMMAND(user->client, CREATE_COMP_CHANNEL, create_comp_channel, 0);
	user->channel = SHCA_HANDLE_OF(*(const u64 *)daemon_reply());
	cq = CREATE(user->client, CREATE_CQ, create_cq, .cqe = 8, .comp_channel = user->channel);
	user->cq = cq->cq_handle;
	user->cq_id = ((const struct shca_cq_resp *)(cq + 1))->cq.id;
	srq = CREATE(user->client, CREATE_SRQ, create_srq, .pd_handle = user->pd, .max_wr = 4,
		     .max_sge = 1);
	user->srq = srq->srq_handle;
	user->srq_id = srq->srqn;

	qp = create_qp(user, IBV_QPT_RC);
	user->rc = qp->qp_handle;
	user->rc_qpn = qp->qpn;
	user->rc_queues = *(const struct shca_qp_resp *)(qp + 1);
	qp = create_qp(user, IBV_QPT_UD);
	user->ud = qp->qp_handle;
	user->ud_qpn = qp->qpn;
}

static void open_user(struct user *user, unsigned int client)
{
	static const char faults[] =
		"[{\"text\":\"t\",\"operation\":\"o\",\"error\":\"e\",\"site\":0,\"commands\":-1,\"effect\":0,\"code\":12,\"nth\":1000}]";
	const struct shca_open opening = { .space = client, .job = client };
	const struct ib_uverbs_get_context_resp *context;

	*user = (struct user){ client, .gid = { [10] = 0xff, 0xff, 192, 0, 2, client + 1 } };
	join_node(client, client + 1);
	ASK(client, SHCA_REQ_LOG_FD, SINK, PART((u32){ client }));
	ASK(client, SHCA_REQ_SCENARIO, NO_FILE, PART((struct shca_scenario){ .space = client }),
	    { (void *)faults, client ? strlen(faults) : 0 });
	ASK(client, SHCA_REQ_OPEN, PROCESS_MEMORY, PART(opening));
	context = command(client, IB_USER_VERBS_CMD_GET_CONTEXT, NO_FILE,
			  PART((struct ib_uverbs_get_context){}), PART((u64){ MEMLOCK }));
	user->id = ((const struct shca_context_resp *)(context + 1))->id;
	user->lid = CREATE(client, QUERY_PORT, query_port, .port_num = 1)->lid;
	user->pd = CREATE(client, ALLOC_PD, alloc_pd, 0)->pd_handle;
	register_region(user);
	create_queues(user);
}

static void bring_up(const struct user *user, const struct user *peer, bool ethernet)
{
	static const u32 masks[][2] = {
		[IBV_QPS_INIT] = { IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
				   IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY },
		[IBV_QPS_RTR] = { IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER },
		[IBV_QPS_RTS] = { IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
					  IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
				  IBV_QP_SQ_PSN },
	};
	struct ib_uverbs_modify_qp req = {
		.dest = { .dlid = peer->lid,
			  .sgid_index = ROCE_V2_IPV4_INDEX,
			  .is_global = ethernet,
			  .port_num = 1 },
		.dest_qp_num = peer->rc_qpn,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = IBV_MTU_1024,
		.port_num = 1,
	};

	memcpy(req.dest.dgid, peer->gid, sizeof(peer->gid));
	for (req.qp_state = IBV_QPS_INIT; req.qp_state <= IBV_QPS_RTS; req.qp_state++) {
		for (int is_ud = 0; is_ud < 2; is_ud++) {
			req.qp_handle = is_ud ? user->ud : user->rc;
			req.attr_mask = IBV_QP_STATE | masks[req.qp_state][is_ud];
			command(user->client, IB_USER_VERBS_CMD_MODIFY_QP, NO_FILE, PART(req),
				(struct iovec){});
		}
	}
}

void open_users(struct user users[2], bool ethernet)
{
	for (unsigned int i = 0; i < 2; i++)
		open_user(&users[i], i);
	for (unsigned int i = 0; i < 2; i++)
		bring_up(&users[i], &users[!i], ethernet);
}

void store(const struct user *user, struct shca_place place, size_t at, struct iovec bytes)
{
	const struct shca_mmap req = { place.mmap_offset + place.offset + at, bytes.iov_len };
	const struct shca_mmap_resp *resp = ASK(user->client, SHCA_REQ_MMAP, NO_FILE, PART(req));

	ASK(user->client, STORE, NO_FILE, PART(resp->offset), bytes);
}

void post_write(struct user *user, const struct user *peer)
{
	const struct shca_qp_resp *queues = &user->rc_queues;
	union {
		struct shca_send_wqe wqe;
		u8 room[sizeof(struct shca_send_wqe) + sizeof(struct shca_sge)];
	} entry = { .wqe = { .opcode = SHCA_OP_WRITE,
			     .flags = SHCA_SEND_SIGNALED,
			     .count = 1,
			     .key = peer->key,
			     .remote.addr = REGION_ADDR } };

	entry.wqe.sge[0] = (struct shca_sge){ REGION_ADDR, WRITE_LENGTH, user->key };
	store(user, queues->sq, user->posted++ % queues->sq_size * queues->sq_stride, PART(entry));
	store(user, queues->record, offsetof(struct shca_qp_record, doorbell),
	      PART((u64){ shca_doorbell(SHCA_SQ_DRIVER, user->posted) }));
	METHOD(user->client, RING, ring, SHCA_RING_SEND, user->rc_qpn, 0);
}

u32 expected_psn(const struct user *user)
{
	return CREATE(user->client, QUERY_QP, query_qp, .qp_handle = user->rc)->rq_psn;
}
