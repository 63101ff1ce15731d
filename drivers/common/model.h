/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The device model: adapters on one switch, and the objects of their users.
 *
 * It has no lock and no thread. Its backend makes one call at a time, and calls shca_fabric_run()
 * after each other call and whenever the time that it returned has come. Functions return 0 or a
 * negative errno, and check every argument except that objects belong to the same context. A
 * backend may read the objects, and owns their backend_data.
 *
 * Calls that end access to memory return -EAGAIN while a reader may still be using it, and are
 * then to be repeated. After shca_context_abandon() they never do.
 */
#ifndef SHCA_COMMON_MODEL_H
#define SHCA_COMMON_MODEL_H

#include "drivers/common/core/scheduler.h"
#include "drivers/common/fabric/port.h"
#include "drivers/common/fabric/remote.h"
#include "drivers/common/fabric/wire.h"
#include "kernel-abi/commands.h"
#include "transport/exec/request.h"
#include "transport/exec/respond.h"
#include "transport/explain/objections.h"
#include "util/list.h"
#include "util/ranges.h"
#include "util/table.h"
#include "util/timer_queue.h"
#include "util/version.h"

/* What a query of the device reports, beside the limits in kernel-abi/. Counts are per context. */
#define SHCA_MAX_PD (1 << 16)
#define SHCA_MAX_MR (1 << SHCA_KEY_INDEX_BITS)
#define SHCA_MAX_CQ (1 << 16)
#define SHCA_MAX_QP (1 << 16)
#define SHCA_MAX_SRQ (1 << 16)
#define SHCA_MAX_MW SHCA_MAX_MR /* they share the keys */
#define SHCA_MAX_MCAST_GROUPS 4096 /* in the fabric */
#define SHCA_MAX_XRCD 1024 /* in the fabric: each takes the number of a context */
#define SHCA_MAX_MCAST_MEMBERS 1024
#define SHCA_MAX_MCAST_ATTACHMENTS (1 << 18) /* in the fabric */
#define SHCA_COMP_VECTORS 64
#define SHCA_VENDOR_ID 0x025348 /* the locally administered prefix of our GUIDs */

#define SHCA_HARDWARE_VERSION 1
#define SHCA_FIRMWARE_VERSION \
	((u64)SHCA_VERSION_MAJOR << 32 | SHCA_VERSION_MINOR << 16 | SHCA_VERSION_PATCH)

/* 4.096 microseconds times two to this power. */
#define SHCA_SUBNET_TIMEOUT 18
#define SHCA_ACK_DELAY 15

#define SHCA_PORTS 1
#define SHCA_MANAGEMENT_QPS 2
#define SHCA_GID_TABLE_LENGTH 8
#define SHCA_ROCE_GID_TABLE_LENGTH 64
#define SHCA_PKEY_TABLE_LENGTH 32

#define SHCA_NEVER U64_MAX

/* These enumerations, too, have the values of libibverbs and of the kernel. */
enum shca_event {
	SHCA_EVENT_CQ_ERR = 0,
	SHCA_EVENT_QP_FATAL = 1,
	SHCA_EVENT_QP_REQ_ERR = 2,
	SHCA_EVENT_QP_ACCESS_ERR = 3,
	SHCA_EVENT_COMM_EST = 4,
	SHCA_EVENT_SQ_DRAINED = 5,
	SHCA_EVENT_DEVICE_FATAL = 8, /* has no object */
	SHCA_EVENT_SRQ_ERR = 14,
	SHCA_EVENT_SRQ_LIMIT_REACHED = 15,
	SHCA_EVENT_QP_LAST_WQE_REACHED = 16,
};

enum shca_device_caps {
	SHCA_DEVICE_BAD_QKEY_COUNTER = 1 << 2,
	SHCA_DEVICE_CURRENT_QP_STATE = 1 << 7,
	SHCA_DEVICE_SYS_IMAGE_GUID = 1 << 11,
	SHCA_DEVICE_RC_RNR_NAK = 1 << 12,
	SHCA_DEVICE_MEM_WINDOW = 1 << 17,
	SHCA_DEVICE_XRC = 1 << 20,
	SHCA_DEVICE_MEM_WINDOW_TYPE_2B = 1 << 24,
	SHCA_DEVICE_CAPS = SHCA_DEVICE_BAD_QKEY_COUNTER | SHCA_DEVICE_CURRENT_QP_STATE |
			   SHCA_DEVICE_SYS_IMAGE_GUID | SHCA_DEVICE_RC_RNR_NAK |
			   SHCA_DEVICE_MEM_WINDOW | SHCA_DEVICE_XRC |
			   SHCA_DEVICE_MEM_WINDOW_TYPE_2B,
};

enum shca_qp_attr_mask {
	SHCA_QP_STATE = 1 << 0,
	SHCA_QP_CUR_STATE = 1 << 1,
	SHCA_QP_EN_SQD_ASYNC_NOTIFY = 1 << 2,
	SHCA_QP_ACCESS_FLAGS = 1 << 3,
	SHCA_QP_PKEY_INDEX = 1 << 4,
	SHCA_QP_PORT = 1 << 5,
	SHCA_QP_QKEY = 1 << 6,
	SHCA_QP_AV = 1 << 7,
	SHCA_QP_PATH_MTU = 1 << 8,
	SHCA_QP_TIMEOUT = 1 << 9,
	SHCA_QP_RETRY_CNT = 1 << 10,
	SHCA_QP_RNR_RETRY = 1 << 11,
	SHCA_QP_RQ_PSN = 1 << 12,
	SHCA_QP_MAX_RD_ATOMIC = 1 << 13,
	SHCA_QP_ALT_PATH = 1 << 14,
	SHCA_QP_MIN_RNR_TIMER = 1 << 15,
	SHCA_QP_SQ_PSN = 1 << 16,
	SHCA_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
	SHCA_QP_PATH_MIG_STATE = 1 << 18,
	SHCA_QP_CAP = 1 << 19,
	SHCA_QP_DEST_QPN = 1 << 20,
};

enum shca_srq_attr_mask {
	SHCA_SRQ_MAX_WR = 1 << 0,
	SHCA_SRQ_LIMIT = 1 << 1,
};

/* An adapter's, or the switch's. Fields hold the codes of InfiniBand's PortInfo. */
struct shca_port {
	u16 lid;
	u16 sm_lid;
	u8 lmc;
	u8 sm_sl;
	u8 state;
	u8 phys_state;
	u8 mtu;
	u8 width;
	u8 speed;
	u8 vl_cap;
	u32 cap_mask;
	u32 qkey_violations;
	u64 link_downs;
	u64 discards; /* packets, for a link that was down or cut, or a member too slow for
			 multicast */
	u64 losses; /* packets that its cable's shape lost, in either direction */
	bool ethernet;
	u16 gid_table_length;
	struct shca_gid gids[SHCA_ROCE_GID_TABLE_LENGTH]; /* an empty entry is all zeroes */
	u16 pkey_table_length;
	u16 pkeys[SHCA_PKEY_TABLE_LENGTH];
	struct shca_port_management management;
	u64 sl_to_vl; /* an adapter's; the switch has one for each input and output */
	struct shca_arbiter arbiter;
};

/* Requests and the data that answers them, without headers. Acknowledgements are left out. */
struct shca_port_traffic {
	u64 sent_packets, sent_bytes;
	u64 received_packets, received_bytes;
};

struct shca_transport_errors {
	/* As a requester. The first includes the next four, but no flushed request. */
	u64 failed_requests;
	u64 remote_access_errors, remote_invalid_requests, retries_exceeded, rnr_retries_exceeded;
	u64 ack_timeouts;
	/* As a responder. */
	u64 refused_accesses, missing_receives;
};

struct shca_adapter {
	struct shca_fabric *fabric;
	void *backend_data;
	u32 number; /* from 1, and the first LID of an InfiniBand port, if that is free */
	__be64 guid;
	char description[SHCA_DESCRIPTION_SIZE];
	struct shca_port port;
	struct shca_cable cable;
	struct shca_adapter_congestion congestion;
	struct shca_gateway gateway;
	struct shca_qp *management_qps[SHCA_MANAGEMENT_QPS];
	struct list_head contexts;
	struct shca_port_traffic former_traffic; /* of contexts that have gone */
	struct shca_transport_errors errors;
};

struct shca_context;

#define SHCA_FREED_QPNS 64

/* The latest that contexts in chaos have given up. */
struct shca_freed_qpns {
	u32 numbers[SHCA_FREED_QPNS];
	u32 next, count;
};

#define SHCA_GROUP_BUCKETS 1024

struct shca_fabric {
	struct shca_switch *sw;
	struct shca_table adapters; /* by number */
	struct shca_table contexts; /* by number */
	struct shca_table qps; /* by QP number, except for management QPs */
	struct shca_table cqs, srqs, pds; /* by id */
	struct shca_table mappables; /* by mmap offset */
	struct list_head groups[SHCA_GROUP_BUCKETS]; /* multicast, by a hash of the MGID */
	struct list_head detours;
	struct shca_injector *injector; /* the backend may set one */
	struct shca_freed_qpns freed_qpns;
	struct shca_wire wire;
	u32 group_count, member_count, xrcd_count;
	u64 member_serial;
	struct shca_timer_queue timer_queue;
	struct shca_scheduler scheduler; /* the backend may set its contexts */
	u32 context_serial;
	u32 segment_growth_limit; /* the backend may lower it */
	bool confines_readers; /* to the regions whose keys they show; the backend may set it */
	u16 stage_buffers;
	bool reader_vectors; /* the backend may set it: see struct shca_reader_vector */
	struct shca_scratch *scratch;

	u32 notebooks;
	/* The backend's to set, if it wants a note of every error. It must not call the model. */
	void (*on_note)(struct shca_context *context, const struct shca_note *note);
};

/* What an mmap offset stands for. */
struct shca_mappable {
	struct shca_context *context;
	struct shca_segment *segment; /* one or the other */
	struct shca_mr *mr;
	u32 number;
};

struct shca_segment {
	struct shca_mappable mappable;
	struct list_head in_context;
	void *backend_data;
	void *base;
	u32 size;
	u32 used;
	u64 start; /* the sum of the sizes of the context's earlier segments */
};

/* A piece of a segment. */
struct shca_block {
	struct shca_block *next_free;
	struct shca_segment *segment;
	u32 offset;
	u32 size;
};

#define SHCA_BLOCK_CLASSES 96

struct shca_arena {
	struct list_head segments;
	u64 size;
	struct shca_block *free[SHCA_BLOCK_CLASSES];
	struct shca_block *free_qp_records;
};

struct shca_context_chaos {
	bool on;
	u32 qps_created;
	u64 seed;
};

struct shca_context {
	struct shca_adapter *adapter;
	struct list_head in_adapter;
	void *backend_data;
	u32 id;
	u64 space;
	struct list_head same_space; /* a ring with no head */
	u32 suspended; /* how many of its regions are */
	bool closing, abandoned;
	bool broken; /* and so closing, though its process is not */
	struct shca_context_chaos chaos;
	struct shca_wire_share *wire_share; /* the backend may set one, which outlasts all bursts */

	struct shca_arena arena;
	struct shca_block *page_block;
	struct shca_context_page *page;
	struct shca_notebook *notebook; /* if its process wants explanations */
	u32 epoch;
	u32 fenced_epoch, detour_epoch, unstaging_epoch;
	bool detour_pending;
	struct shca_task eviction;
	u32 eviction_epoch;
	u32 generation;
	u32 key_serial;
	u64 key_secret, key_draws; /* the backend may set the secret before there are keys */
	u32 readers_admitted;
	struct shca_table targets; /* the contexts that it may enter, by number */
	struct list_head key_rights; /* of their regions */
	u32 key_rights_count;

	struct shca_table keys; /* struct shca_key_slot, by index */
	struct shca_key_slot *free_keys;
	struct list_head staged_mrs;
	struct shca_ranges one_sided_mrs;
	struct list_head qps, cqs;
	u32 pd_count, mr_count, cq_count, qp_count, srq_count, staged_count;

	struct shca_traffic former_direct_traffic, driver_traffic;
	struct shca_traffic
		received_traffic; /* from the driver; readers count theirs in the page */
};

struct shca_pd {
	struct shca_context *context;
	u32 id;
	u32 users;
};

struct shca_mr_init {
	u64 addr, length, iova;
	u32 access;
	void *backend_data;
};

enum shca_mr_use {
	SHCA_MR_UNUSED,
	SHCA_MR_STAGED,
	SHCA_MR_UNSTAGING,
	SHCA_MR_UNSTAGED,
	SHCA_MR_ONE_SIDED,
};

struct shca_mr {
	struct shca_region region; /* has the key, which is both L_Key and R_Key */
	struct shca_pd *pd;
	void *backend_data;
	struct shca_fast_mr *fast; /* for fast registration, or NULL */

	/*
	 * The backend's to set: whole pages that readers may map, by their address in the owner.
	 * The mapping in "region" is the backend's too, for memory that it can reach with loads and
	 * stores.
	 */
	u64 mapping_addr, mapping_length;

	struct shca_mappable mappable;
	struct shca_key_slot *slot;
	u32 serial;
	enum shca_mr_use use;
	struct list_head in_staged;
	struct shca_range in_one_sided;
	u64 reader_filter;
	struct shca_ranges key_rights;
	bool revoked, suspended;
	bool told_detached;
	u32 detached;
	u32 epoch;
};

struct shca_cq {
	struct shca_context *context;
	void *backend_data;
	struct list_head in_context;
	struct shca_block *block, *first_block; /* the first has the header */
	struct shca_cq_layout layout; /* has the id and the capacity */
	struct shca_cq_ring ring;
	u32 users;
	bool resizing;
	u32 resize_epoch;
	u64 placed_below; /* no entry before this position has data for the driver to place */
	bool overrun;
	bool has_working_users; /* or may have: QPs that an overrun has yet to fail */
	struct shca_task watch;
	u32 watched_arming;
};

/* A QP's own receive queue, or an SRQ's. */
struct shca_rq {
	struct shca_block *block;
	struct shca_rq_layout layout;
	struct shca_rq_ring ring;
	u32 capacity;
	struct list_head waiters; /* QPs that found it empty */
};

/* Its target QPs can outlive any process, so they live in a context of the domain's own. */
struct shca_xrcd {
	struct shca_context *context; /* has no backend_data */
	struct shca_pd *pd;
	struct shca_cq *cq;
	u32 srqs;
};

struct shca_srq {
	struct shca_pd *pd;
	void *backend_data;
	u32 id;
	u32 users;
	u32 limit;
	bool broken;
	struct shca_rq rq;

	/* For XRC. */
	struct shca_xrcd *xrcd;
	struct shca_cq *cq;
	struct list_head targets; /* the QPs whose last packet was for it */
};

struct shca_qp_cap {
	u32 max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data;
};

struct shca_qp_init {
	u32 type; /* a backend refuses SMI and GSI to processes */
	struct shca_cq *send_cq, *recv_cq;
	struct shca_srq *srq;
	struct shca_qp_cap cap;
	void *backend_data;
};

struct shca_qp_attr {
	u32 state, cur_state;
	u32 access, qkey, rq_psn, sq_psn, dest_qpn;
	struct shca_av av;
	u32 path_mtu, path_mig_state;
	u16 pkey_index;
	bool notify_drained, sq_draining;
	u8 port, timeout, retry_cnt, rnr_retry, min_rnr_timer, max_rd_atomic, max_dest_rd_atomic;
};

/* What a send queue waits for. */
enum shca_stall {
	SHCA_STALL_NONE,
	SHCA_STALL_ACK, /* an acknowledgement; "retries" counts the time-outs so far */
	SHCA_STALL_RECEIVE, /* the peer to post a receive */
	SHCA_STALL_BUSY, /* another process to leave a queue, a region or a memory window */
	SHCA_STALL_DRAINED, /* its program to move the QP out of SQD */
	SHCA_STALL_LINK, /* its turn on a link with a rate, or room on one with a delay */
	SHCA_STALL_CAPTURE, /* a capture's reader to catch up */
	SHCA_STALL_CHAOS, /* the moment that chaos has drawn for the next request */
};

struct shca_queue_chaos {
	u64 seed, draws;
	u64 due; /* of the request at the head, or 0 */
	bool hurried;
	u32 aged; /* requests, from the head on, that have had their long wait */
};

/* The driver's progress on a send queue that it owns. */
struct shca_sender {
	enum shca_stall stall;
	bool owns;
	bool listening; /* has asked the poster to ring */
	bool started; /* on the request at the head */
	u8 injected; /* the status that it is to fail with, or 0 */
	struct shca_queue_chaos chaos;
	bool timing_out;
	bool awaits_readers;
	u32 awaited_epoch, awaited_bindings;
	u64 last_member; /* of the group, that has had the datagram */
	u8 retries, rnr_retries;
	u64 rnr_due;
	u64 blocked_since;
	u32 tail_when_taken;
	bool offered_to_poster; /* the last offer came because the provider was posting */
	bool offer_lapsed; /* and it was not taken */
	struct shca_task task;
	struct list_head in_waiters;

	/* Why the request at the head was last dropped, if anyone reads notes. */
	const char *drop_kind;
	char drop_numbers[SHCA_CAUSE_NUMBERS];
	u64 tell_wait_at;
	bool has_waited;
};

struct shca_qp {
	struct shca_pd *pd;
	void *backend_data;
	struct list_head in_context;
	u32 qpn;
	u8 type;
	bool xrc_initiator;
	struct shca_xrcd *xrcd; /* of a target */
	struct list_head in_srq;
	u32 groups;
	struct shca_ranges memberships; /* by the address of the group */
	struct shca_qp_cap cap; /* as granted */
	struct shca_qp_attr attr;
	struct shca_cq *send_cq, *recv_cq;
	struct shca_srq *srq;
	struct shca_rq own_rq, *rq;
	struct shca_block *record_block, *sq_block;
	struct shca_qp_record *record;
	u32 generation, reset_generation;
	bool supervised; /* by chaos or by an injector, who must see each request start */
	bool established; /* has had a packet since it reached RTR */
	bool seeks_grant; /* its provider has asked for the direct path, and may get it */
	bool had_readers; /* has been open to readers, who may not all have left */
	bool resetting, drained;
	u8 wrong_keys; /* that readers have shown since it was last reset */
	u32 closed_epoch;
	u64 given_up_until; /* datagrams that find it blocked are dropped at once */
	struct shca_task drain;

	/* Why it is in SQE or ERR. Any status ends the sentence. */
	const char *error_cause;
	u8 error_status;
	bool told_sends_flush, told_receives_flush;

	struct shca_requester requester;
	struct shca_sender sender;
	struct shca_responder responder;
	struct shca_delivery delivery;
	u8 injected; /* the status with which the last packet failed a receive, or 0 */
	struct shca_pipeline pipeline;
	struct shca_answerer answerer;
	struct shca_remote remote;
};

/* ---- The fabric ---- */

/* A CQ gets up to "stage_buffers" (0 or a power of two) for sends to memory that is not mapped. */
struct shca_fabric *shca_fabric_create(u16 stage_buffers);
void shca_fabric_destroy(struct shca_fabric *fabric);

/* Does a bounded amount of work, and returns when there will be more, or SHCA_NEVER. */
u64 shca_fabric_run(struct shca_fabric *fabric);

/* The same answer, without the work. */
u64 shca_fabric_due(const struct shca_fabric *fabric);

/* Its GUID and number follow from the count of earlier adapters. See switch.h for its state. */
int shca_adapter_create(struct shca_fabric *fabric, struct shca_adapter **adapter);
/* The same with a GUID, and a number below the multicast LIDs, that no adapter has. */
int shca_adapter_create_at(struct shca_fabric *fabric, u32 number, __be64 guid,
			   struct shca_adapter **adapter);
void shca_adapter_destroy(struct shca_adapter *adapter);

/* Makes a new adapter a RoCE adapter: it has no LID, and its first two GIDs are link-local. */
void shca_adapter_use_ethernet(struct shca_adapter *adapter);

/* Traffic from and to the GID that was at the index stops. */
void shca_adapter_set_gid(struct shca_adapter *adapter, u32 index, const struct shca_gid *gid);

/* Returns the first index that has the GID, or -ENOENT. */
int shca_port_find_gid(const struct shca_port *port, const struct shca_gid *gid);

/* ---- Contexts ---- */

/* Contexts have the same "space" if their addresses mean the same memory. */
int shca_context_create(struct shca_adapter *adapter, u64 space, void *backend_data,
			struct shca_context **context);
void shca_context_describe(const struct shca_context *context, struct shca_context_resp *resp);

/* Its process has gone or closed it. The backend then destroys its objects, users first. */
void shca_context_abandon(struct shca_context *context);
void shca_context_destroy(struct shca_context *context);

/* The same in two halves. The second is the long one, and may run beside other calls. */
void shca_context_remove(struct shca_context *context);
void shca_context_free(struct shca_context *context);

/* ---- Verbs ---- */

int shca_pd_create(struct shca_context *context, struct shca_pd **pd);
int shca_pd_destroy(struct shca_pd *pd);

/* The checks of shca_mr_create() that a backend should make before it takes hold of the pages. */
int shca_mr_check(struct shca_context *context, const struct shca_mr_init *init);
int shca_mr_create(struct shca_pd *pd, const struct shca_mr_init *init, struct shca_mr **mr);

/* Keeps the key and the pages, so it cannot make a region writable that was not. */
int shca_mr_change(struct shca_mr *mr, struct shca_pd *pd, u32 access);

/* A memory window is a region to the model, with no backend_data. */
int shca_mw_create(struct shca_pd *pd, u32 type, struct shca_mr **mw);
void shca_mr_describe(const struct shca_mr *mr, struct shca_key_resp *resp);
/*
 * The region's addresses no longer lead to its pages, so providers leave it to the driver for good.
 * Unlike any other call, this may come at any time while the region exists.
 */
void shca_mr_detach(struct shca_mr *mr);
/*
 * Once it is suspended, nobody touches the region, and the driver's work for its context waits. The
 * backend may then move its pages and change its mapping, before it resumes.
 */
int shca_mr_suspend(struct shca_mr *mr);
void shca_mr_resume(struct shca_mr *mr);
int shca_mr_destroy(struct shca_mr *mr);

/* All of the backend's own memory, for local access by a context that no process has or enters. */
int shca_mr_create_dma(struct shca_pd *pd, u32 access, struct shca_mr **mr);

int shca_cq_create(struct shca_context *context, u32 entries, bool has_channel, void *backend_data,
		   struct shca_cq **cq);
int shca_cq_resize(struct shca_cq *cq, u32 entries);
int shca_cq_destroy(struct shca_cq *cq);

int shca_srq_create(struct shca_pd *pd, u32 max_wr, u32 max_sge, void *backend_data,
		    struct shca_srq **srq);
void shca_srq_describe(const struct shca_srq *srq, struct shca_srq_resp *resp);
int shca_srq_modify(struct shca_srq *srq, u32 mask, u32 limit);
int shca_srq_destroy(struct shca_srq *srq);

int shca_qp_create(struct shca_pd *pd, const struct shca_qp_init *init, struct shca_qp **qp);
void shca_qp_describe(const struct shca_qp *qp, struct shca_qp_resp *resp);
int shca_qp_modify(struct shca_qp *qp, const struct shca_qp_attr *attr, u32 mask);

/* The same, with any refusal explained to "caller": an XRC target is no process's own. */
int shca_qp_modify_for(struct shca_context *caller, struct shca_qp *qp,
		       const struct shca_qp_attr *attr, u32 mask);
void shca_qp_query(const struct shca_qp *qp, struct shca_qp_attr *attr);
int shca_qp_destroy(struct shca_qp *qp);

int shca_qp_attach(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid);
int shca_qp_detach(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid);

/* Sharing a domain or a target between processes, and counting their users, is the backend's job.
 */
int shca_xrcd_create(struct shca_adapter *adapter, struct shca_xrcd **xrcd);
int shca_xrcd_destroy(struct shca_xrcd *xrcd);
int shca_xrcd_create_target(struct shca_xrcd *xrcd, void *backend_data, struct shca_qp **qp);

/* Makes a new SRQ one of the domain's. Its id is its number. */
void shca_xrcd_add_srq(struct shca_xrcd *xrcd, struct shca_srq *srq, struct shca_cq *cq);

/* ---- The methods of kernel-abi/commands.h, and mmap. "context" is the caller. ---- */

int shca_method_ring(struct shca_context *context, const struct shca_ring_req *req);
int shca_method_wake(struct shca_context *context, const struct shca_wake_req *req);
int shca_method_grant(struct shca_context *context, const struct shca_grant_req *req,
		      struct shca_grant_resp *resp);
int shca_method_map(struct shca_context *context, const struct shca_map_req *req,
		    struct shca_map_resp *resp);
int shca_method_leave(struct shca_context *context, const struct shca_leave_req *req);
int shca_method_close(struct shca_context *context, const struct shca_close_req *req);
int shca_method_explain(struct shca_context *context, const struct shca_explain_req *req,
			struct shca_explain_resp *resp);

/* Each returns NULL unless the object exists and the caller may reach it directly. */
struct shca_context *shca_find_peer(struct shca_context *context, u32 peer);
struct shca_cq *shca_find_cq(struct shca_context *context, u32 id);
struct shca_mr *shca_find_copy_target(struct shca_context *context,
				      const struct shca_copy_req *req);
struct shca_mappable *shca_find_mappable(struct shca_context *context, u64 mmap_offset);

/* The rights with which the reader may map or copy the region. */
u32 shca_key_rights(const struct shca_context *reader, const struct shca_mr *mr);

#endif
