/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the parts of the device model ask of each other. */
#ifndef SHCA_COMMON_INTERNAL_H
#define SHCA_COMMON_INTERNAL_H

#include "drivers/common/core/backend.h"
#include "drivers/common/engine/diagnose.h"
#include "drivers/common/verbs/explain.h"

#define SHCA_MTU_256 1
#define SHCA_MTU_4096 5
#define SHCA_RNR_RETRY_ENDLESS 7

/* Garbage can make each search of a queue cover all of it, so long loops watch the clock too. */
#define SHCA_TIME_SLICE (100 * SHCA_MILLISECOND)

#define SHCA_DRIVER_CHUNK (64 * 1024)
#define SHCA_MAX_SEND_STRIDE ALIGN(sizeof(struct shca_send_wqe) + SHCA_MAX_INLINE, SHCA_LINE)

/* What stops the request that is being run. */
struct shca_cause {
	const char *kind;
	const struct shca_context *owner; /* of what the numbers are about, or NULL for none */
	char numbers[SHCA_CAUSE_NUMBERS];
};

/* Too large for a kernel stack; one is enough, since the model does one thing at a time. */
struct shca_scratch {
	u64 wqe[SHCA_MAX_SEND_STRIDE / sizeof(u64)];
	struct shca_payload payload;
	bool key_not_ready; /* a lookup failed only because staged data is in the way */
	bool only_looking; /* for a route, with no packet whose loss would count */
	struct shca_cause cause;
	struct shca_note draft;
	struct shca_context *caller; /* during shca_qp_modify_for() */
	u8 bounce[SHCA_DRIVER_CHUNK];
};

/* An index of a context's key table. It keeps its record, at which peers may still be looking. */
struct shca_key_slot {
	struct shca_mr *mr;
	struct shca_key_slot *next_free;
	struct shca_block *record;
	u32 index;
	u32 uses;
	u32 mw_key; /* of the last memory window that had it */
};

static inline struct shca_fabric *shca_fabric_of(const struct shca_context *context)
{
	return context->adapter->fabric;
}

static inline bool shca_is_blamed(const struct shca_context *context)
{
	return shca_fabric_of(context)->scratch->cause.kind;
}

/* ---- fabric.c ---- */

void shca_schedule(struct shca_context *context, struct shca_task *task, u64 delay);
void shca_cancel(struct shca_context *context, struct shca_task *task);

/* ---- route.c ---- */

/* Whether the vector is one that the port can send with. */
bool shca_port_can_send(const struct shca_port *port, const struct shca_av *av);

/* What a packet tells of its source. The port must be able to send with the vector. */
struct shca_path shca_path_from(const struct shca_qp *sender, const struct shca_av *av);

/* Blames a packet's loss if it is not. */
bool shca_qp_is_receiving(const struct shca_qp *qp);

/* The QP that would accept the sender's packet and could answer it, cables aside, or NULL. */
struct shca_qp *shca_route(const struct shca_qp *sender, const struct shca_av *ud_av, u32 ud_qpn,
			   struct shca_path *path);

/* The same when there is no packet, and so no violation to count. */
struct shca_qp *shca_look_up_route(const struct shca_qp *sender, const struct shca_av *ud_av,
				   u32 ud_qpn, struct shca_path *path);

/* Whether the member of a group takes the sender's datagram. */
bool shca_route_to_member(const struct shca_qp *sender, const struct shca_av *av,
			  const struct shca_qp *member, struct shca_path *path);

/* ---- context.c ---- */

void shca_context_start_closing(struct shca_context *context);

/* Returns the new epoch. */
u32 shca_context_end_grants(struct shca_context *context);

/* ---- multicast.c ---- */

bool shca_is_multicast(const struct shca_qp *sender, const struct shca_av *av);

/* If it is SHCA_BLOCKED, the next call goes on with the members that are left. */
enum shca_verdict shca_multicast(struct shca_qp *sender, const struct shca_chunk *chunk);
void shca_multicast_burst(const struct shca_qp *sender, const struct shca_burst *burst);
void shca_multicast_forget(struct shca_qp *qp);

/* ---- xrc.c ---- */

/* Points the target's responder at the SRQ that the packet names, if its domain has that. */
bool shca_xrc_aim(struct shca_qp *target, const struct shca_chunk *chunk);
/* After each packet, for any QP. */
void shca_xrc_aim_back(struct shca_qp *target);
void shca_xrc_release(struct shca_qp *target);
void shca_xrc_remove_srq(struct shca_srq *srq);

/* ---- arena.c ---- */

int shca_mappable_publish(struct shca_mappable *mappable);
void shca_mappable_withdraw(struct shca_mappable *mappable);

void shca_arena_init(struct shca_arena *arena);

/* Nobody can map its segments any more. This comes before the next. */
void shca_arena_withdraw(struct shca_arena *arena);
void shca_arena_uninit(struct shca_context *context);

/* Blocks are zeroed, and aligned to a cache line. */
struct shca_block *shca_block_alloc(struct shca_context *context, size_t size);
void shca_block_clear(struct shca_context *context, struct shca_block *block);
void shca_block_free(struct shca_context *context, struct shca_block *block);

/* These are never used for anything else, since stale grants go on reading their generation. */
struct shca_block *shca_qp_record_alloc(struct shca_context *context);
void shca_qp_record_free(struct shca_context *context, struct shca_block *block);

struct shca_place shca_block_place(const struct shca_block *block);

static inline void *shca_block_memory(const struct shca_block *block)
{
	return block->segment->base + block->offset;
}

static inline u64 shca_mmap_offset(const struct shca_mappable *mappable)
{
	return (u64)mappable->number << SHCA_MMAP_SHIFT;
}

/* ---- direct.c ---- */

void shca_count_wrong_key(const struct shca_qp *sender, struct shca_qp *target);

/* ---- key_rights.c ---- */

/* Adds what the region's key gives through the QP, for an enum shca_key_use. */
int shca_key_rights_add(struct shca_context *reader, const struct shca_qp *target,
			struct shca_mr *mr, u32 use);
void shca_key_rights_end_of_region(struct shca_mr *mr);
void shca_key_rights_end_of_reader(struct shca_context *reader);

/* ---- readers.c ---- */

#define SHCA_ANY_QP 0
#define SHCA_ANY_READER U64_MAX

/* A context's bit in a filter, which others may share. */
static inline u64 shca_reader_bit(u32 context_id)
{
	return 1ULL << (context_id % 64);
}

u32 shca_grace_period_start(struct shca_context *context);
void shca_readers_init(struct shca_context *context);
/* Whether an older critical section goes on. A reader that keeps us waiting is evicted. */
bool shca_grace_period_pending(struct shca_context *context, u32 epoch, u32 qpn, u64 filter);
void shca_readers_repair(struct shca_context *context, const struct shca_context *dead);

/* ---- key.c ---- */

/* There must be a free one. */
u32 shca_key_choose_index(struct shca_context *context);
u32 shca_key_issue(const struct shca_context *context, struct shca_key_slot *slot);
bool shca_key_was_issued(const struct shca_context *context, u32 key);

/* ---- mr.c ---- */

/* By the key's index alone; the region may be on its way out. */
struct shca_mr *shca_mr_at(const struct shca_context *context, u32 key);
struct shca_mr *shca_mr_find(const struct shca_context *context, u32 key);
void shca_mr_publish(struct shca_mr *mr);
void shca_keys_uninit(struct shca_context *context);

/* ---- staging.c: those that return -EAGAIN are to be tried again ---- */

void shca_staging_consider(struct shca_mr *mr);
int shca_staging_allow_one_sided(struct shca_mr *mr);
int shca_staging_end(struct shca_mr *mr);
void shca_staging_forget(struct shca_mr *mr);
void shca_staging_place_locked(struct shca_cq *cq);
int shca_staging_place_cq(struct shca_cq *cq);

/* ---- cq.c ---- */

void shca_cq_overrun(struct shca_cq *cq);

/* ---- rq.c ---- */

int shca_rq_init(struct shca_context *context, struct shca_rq *rq, enum shca_rq_kind kind,
		 u32 max_wr, u32 max_sge);
void shca_rq_uninit(struct shca_context *context, struct shca_rq *rq);
void shca_rq_wake_waiters(struct shca_rq *rq);
void shca_srq_check_limit(struct shca_srq *srq, const struct shca_receive *taken);

/* ---- qp.c ---- */

static inline struct shca_context *shca_qp_context(const struct shca_qp *qp)
{
	return qp->pd->context;
}

static inline const struct shca_av *shca_qp_av(const struct shca_qp *qp,
					       const struct shca_send_wqe *wqe)
{
	return qp->type == SHCA_QPT_UD ? &wqe->av : &qp->attr.av;
}

/* As its creator named it: "type" has XRC as RC. */
static inline u32 shca_qp_full_type(const struct shca_qp *qp)
{
	if (qp->xrcd)
		return SHCA_QPT_XRC_TARGET;
	return qp->xrc_initiator ? SHCA_QPT_XRC_INITIATOR : qp->type;
}

/* Those of its access flags that its type has operations for. */
static inline u32 shca_qp_remote_rights(const struct shca_qp *qp)
{
	u32 rights = qp->type == SHCA_QPT_UD ? 0 : SHCA_ACCESS_REMOTE_WRITE;

	if (qp->type == SHCA_QPT_RC)
		rights |= SHCA_ACCESS_REMOTE_READ | SHCA_ACCESS_REMOTE_ATOMIC;
	return qp->responder.access & rights;
}

static inline bool shca_qpn_is_management(u32 qpn)
{
	return qpn < SHCA_MANAGEMENT_QPS;
}

/* Any other number is unique in the fabric, so the QP may be on another adapter. */
static inline struct shca_qp *shca_adapter_qp(const struct shca_adapter *adapter, u32 qpn)
{
	return shca_qpn_is_management(qpn) ? adapter->management_qps[qpn] :
					     shca_table_find(&adapter->fabric->qps, qpn);
}

struct shca_qp *shca_qp_find(const struct shca_context *context, u32 qpn);

/* Puts qp->attr into effect, which ends every grant from and to the QP. */
void shca_qp_changed(struct shca_qp *qp);

void shca_qp_use_own_queues(struct shca_qp *qp);
void shca_qp_enter_error(struct shca_qp *qp, bool by_request);
void shca_qp_fail(struct shca_qp *qp, enum shca_event event);
int shca_qp_flush_receives(struct shca_qp *qp);
int shca_qp_reset(struct shca_qp *qp);

static inline bool shca_qp_awaits_first_packet(const struct shca_qp *qp)
{
	return qp->type != SHCA_QPT_UD && qp->attr.state == SHCA_QPS_RTR && !qp->established;
}

/* ---- sender.c ---- */

void shca_sender_init(struct shca_qp *qp);
void shca_sender_wake(struct shca_qp *qp);
void shca_sender_run(struct shca_qp *qp);
void shca_sender_check_drained(struct shca_qp *qp);
void shca_sender_stop(struct shca_qp *qp);

/* ---- report.c: the first four add the cause that was blamed, and come before any change ---- */

void shca_report_failure(struct shca_qp *qp, const struct shca_send_wqe *wqe,
			 enum shca_wc_status status);
void shca_report_drop(struct shca_qp *qp, const struct shca_send_wqe *wqe);

/* For an endless wait for a receive. Returns how soon to call again if it lasts, or SHCA_NEVER. */
u64 shca_report_wait(struct shca_qp *qp, const struct shca_send_wqe *wqe);

/* Tells the responder. "outcome" is NULL for a mere drop, and "sender" for a burst. */
void shca_report_arrival(struct shca_qp *qp, const struct shca_qp *sender,
			 const struct shca_chunk *chunk, const char *outcome);

/* A pipeline hears of a loss or a NAK later. These keep any cause until then, and blame it anew. */
void shca_report_keep_cause(struct shca_qp *qp);
void shca_report_recall_cause(struct shca_qp *qp);

void shca_report_flush(struct shca_qp *qp, bool receives);
void shca_report_recovery(struct shca_qp *qp);

/* ---- receiver.c ---- */

struct shca_origin {
	const struct shca_qp *sender; /* NULL for a burst, which may outlive it */
	u8 mtu_shift;
	u64 blocked_since;

	/* From a remote peer. */
	const char *flaw; /* why the request is invalid, if it is */
	bool is_duplicate; /* which may be old, and so is not refused but dropped */
};

static inline struct shca_origin shca_origin_of(const struct shca_qp *sender)
{
	return (struct shca_origin){ .sender = sender,
				     .mtu_shift = sender->requester.mtu_shift,
				     .blocked_since = sender->sender.blocked_since };
}

/* Runs the responder in the driver, with the events and state changes that follow. */
enum shca_verdict shca_receive_chunk(struct shca_qp *qp, const struct shca_origin *origin,
				     const struct shca_chunk *chunk);

#endif
