// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The direct path: grants between QPs, the use of keys, and the mappings that they need. */
#include "drivers/common/engine/grant.h"
#include "drivers/common/engine/internal.h"
#include "drivers/common/fabric/transit.h"
#include "drivers/common/verbs/key.h"
#include "drivers/common/verbs/multicast.h"
#include "drivers/common/verbs/override.h"
#include "drivers/common/verbs/readers.h"
#include "drivers/common/verbs/staging.h"
#include "drivers/common/verbs/xrc.h"
#include "drivers/common/verbs/xrc_readers.h"
#include "transport/queue/mailbox.h"

/* On a wire a wrong key costs the connection, or gets no answer. Asking must not be any cheaper. */
#define MAX_WRONG_KEYS 32

static bool may_enter(struct shca_context *reader, struct shca_context *context)
{
	return shca_reader_was_admitted(reader, context) && shca_backend_may_share(reader, context);
}

struct shca_context *shca_find_peer(struct shca_context *context, u32 id)
{
	struct shca_context *peer =
		shca_table_find(&context->targets, id & SHCA_CONTEXT_NUMBER_MASK);

	return peer && peer->id == id && may_enter(context, peer) ? peer : NULL;
}

struct shca_context *shca_find_peer_or_reader(struct shca_context *context, u32 id)
{
	struct shca_context *reader =
		shca_table_find(&shca_fabric_of(context)->contexts, id & SHCA_CONTEXT_NUMBER_MASK);

	if (reader && reader->id == id && shca_reader_was_admitted(reader, context) &&
	    shca_backend_may_share(context, reader))
		return reader;
	return shca_find_peer(context, id);
}

static struct shca_context *find_copy_context(struct shca_context *context,
					      const struct shca_copy_req *req)
{
	struct shca_context *peer;

	if (req->reader == SHCA_OWNER_SELF)
		return req->peer == context->id ? context : NULL;
	peer = shca_find_peer(context, req->peer);
	return peer && req->reader < SHCA_READERS &&
			       !shca_is_evicted(&peer->page->readers[req->reader]) ?
		       peer :
		       NULL;
}

/* A region that is being revoked still serves the critical sections that began before. */
struct shca_mr *shca_find_copy_target(struct shca_context *context, const struct shca_copy_req *req)
{
	u32 access = req->flags & SHCA_COPY_FROM_PEER ? SHCA_ACCESS_REMOTE_READ :
							SHCA_ACCESS_LOCAL_WRITE;
	struct shca_context *peer = find_copy_context(context, req);
	struct shca_mr *mr = peer ? shca_mr_at(peer, req->key) : NULL;

	if (!mr || mr->region.key != req->key ||
	    !shca_range_holds(mr->region.addr, mr->region.length, req->peer_addr, req->length))
		return NULL;
	if (req->reader == SHCA_OWNER_SELF)
		return access & ~SHCA_ACCESS_REMOTE_READ & ~mr->region.access ? NULL : mr;
	/* It may be reading through a memory window, which only the reader has checked. */
	if (shca_key_rights(context, mr) & SHCA_ACCESS_MW_BIND)
		access &= ~SHCA_ACCESS_REMOTE_READ;
	return access & ~shca_key_rights(context, mr) ? NULL : mr;
}

struct shca_mappable *shca_find_mappable(struct shca_context *context, u64 mmap_offset)
{
	struct shca_mappable *mappable = shca_table_find(&shca_fabric_of(context)->mappables,
							 mmap_offset >> SHCA_MMAP_SHIFT);

	if (!mappable || shca_mmap_offset(mappable) != mmap_offset)
		return NULL;
	if (mappable->segment && mappable->context == context)
		return mappable;
	if (mappable->mr && (mappable->mr->revoked || !shca_key_rights(context, mappable->mr)))
		return NULL;
	return may_enter(context, mappable->context) ? mappable : NULL;
}

static int admit(struct shca_context *reader, struct shca_context *context)
{
	u32 number = context->id & SHCA_CONTEXT_NUMBER_MASK;

	if (shca_table_find(&reader->targets, number))
		return 0;
	if (shca_table_insert(&reader->targets, number, context))
		return -ENOMEM;
	context->readers_admitted++;
	return 0;
}

static bool needs_driver(const struct shca_qp *qp, const struct shca_qp *target)
{
	return shca_qp_context(qp)->chaos.on || (target->srq && target->srq->broken) ||
	       shca_override_applies(qp, target);
}

static bool is_being_probed(const struct shca_qp *target)
{
	return target->wrong_keys >= MAX_WRONG_KEYS;
}

/* Whoever cannot map the target anyway must not be able to keep others from it. */
void shca_count_wrong_key(const struct shca_qp *sender, struct shca_qp *target)
{
	const struct shca_context *context = shca_qp_context(sender);

	if (shca_fabric_of(context)->confines_readers && !is_being_probed(target) &&
	    shca_backend_same_user(context, shca_responder_context(target)))
		target->wrong_keys++;
}

/*
 * Its owner has consented: it names the sender's QP, or the sender has shown its Q_Key. An XRC
 * SRQ's owner has joined the domain of a target that names the sender's QP.
 */
static struct shca_qp *find_target(const struct shca_qp *qp, const struct shca_grant_req *req,
				   struct shca_path *path, u64 *member)
{
	struct shca_qp *target =
		shca_is_multicast(qp, &req->av) ?
			shca_route_to_next_member(qp, req, path, member) :
			shca_route(qp, &req->av, req->dest_qpn & SHCA_QPN_MASK, path, NULL);
	u32 qkey = req->qkey & SHCA_QKEY_OWN ? qp->attr.qkey : req->qkey;

	if (target && target->xrcd && !shca_xrc_aim(target, req->dest_qpn, false))
		return NULL;
	/* A stranger is refused in the same way whatever it shows. */
	if (!target || qp->type != SHCA_QPT_UD ||
	    !shca_backend_may_share(shca_qp_context(qp), shca_qp_context(target)))
		return target;
	if (qkey != target->attr.qkey)
		shca_count_wrong_key(qp, target);
	return qkey == target->attr.qkey && !is_being_probed(target) ? target : NULL;
}

int shca_method_grant(struct shca_context *context, const struct shca_grant_req *req,
		      struct shca_grant_resp *resp)
{
	struct shca_qp *qp = shca_qp_find(context, req->qpn), *target;
	const struct shca_av *av;
	struct shca_context *peer;
	struct shca_path path;
	u64 member = 0;

	if (req->reserved)
		return -EINVAL;
	if (!qp)
		return -ENOENT;
	if (qp->attr.state != SHCA_QPS_RTS || context->suspended || context->closing)
		return -EAGAIN;
	if (shca_is_multicast(qp, &req->av) ? shca_multicast_needs_wire(&qp->endpoint, &req->av) :
					      shca_goes_to_remote(&qp->endpoint, &req->av))
		return -EPERM;
	qp->seeks_grant = true;
	target = find_target(qp, req, &path, &member);
	if (!target || !shca_cables_connect(context->adapter, shca_qp_context(target)->adapter))
		return -EAGAIN;
	peer = shca_responder_context(target);
	av = qp->type == SHCA_QPT_UD ? &req->av : &qp->attr.av;
	if (!shca_backend_may_share(context, peer) || needs_driver(qp, target) ||
	    shca_needs_wire(&qp->endpoint, av, &target->endpoint) ||
	    target->requester.mtu_shift != qp->requester.mtu_shift) {
		qp->seeks_grant = false;
		return -EPERM;
	}
	if (peer->suspended || target->recv_cq->resizing || shca_qp_awaits_first_packet(target) ||
	    shca_takes_wire(&qp->endpoint, av, &target->endpoint))
		return -EAGAIN;
	if (admit(context, peer))
		return -ENOMEM;

	target->had_readers = true;
	*resp = (struct shca_grant_resp){
		.generation = qp->generation,
		.qkey = qp->attr.qkey,
		.mtu_shift = qp->requester.mtu_shift,
		.waits_for_receives =
			qp->type == SHCA_QPT_RC && qp->attr.rnr_retry == SHCA_RNR_RETRY_ENDLESS,
		/* Spread out, so that readers seldom meet in one record. */
		.first_reader = (context->id & SHCA_CONTEXT_NUMBER_MASK) % SHCA_SERVING_READER,
		.peer = peer->id,
		.peer_generation = target->generation,
		.peer_qpn = target->qpn,
		.peer_access = shca_qp_remote_rights(target),
		.peer_pd = target->responder.pd,
		.peer_receive_pd = target->responder.receive_pd,
		.path = path,
		.page = shca_block_place(peer->page_block),
		.rq = target->rq->layout,
		.cq = target->recv_cq->layout,
		.member = member,
	};
	if (target->xrcd) {
		shca_xrc_admit(qp, target);
		resp->peer_generation = peer->xrc_generation;
		resp->xrc_srq = target->srq->id;
	} else {
		resp->record = shca_block_place(target->record_block);
	}
	return 0;
}

/* "mr" is NULL if the peer has no such key. */
static int confine(struct shca_context *context, const struct shca_context *peer,
		   struct shca_mr *mr, const struct shca_map_req *req)
{
	const struct shca_qp *qp = shca_qp_find(context, req->grant.qpn);
	struct shca_qp *target = NULL;
	struct shca_path path;
	u64 member;

	if (qp && qp->attr.state == SHCA_QPS_RTS)
		target = find_target(qp, &req->grant, &path, &member);
	if (!target || shca_responder_context(target) != peer || is_being_probed(target))
		return -ENOENT;
	if (mr)
		return shca_key_rights_add(context, target, mr, req->use);
	shca_count_wrong_key(qp, target);
	return -ENOENT;
}

int shca_method_map(struct shca_context *context, const struct shca_map_req *req,
		    struct shca_map_resp *resp)
{
	struct shca_context *peer = shca_find_peer(context, req->peer);
	struct shca_mr *mr = peer ? shca_mr_find(peer, req->key) : NULL;

	if (req->reserved || req->use > SHCA_USE_ONE_SIDED)
		return -EINVAL;
	if (peer && shca_fabric_of(context)->confines_readers && confine(context, peer, mr, req))
		return -ENOENT;
	if (!mr || shca_load(&mr->detached))
		return -ENOENT;
	if (peer->suspended || peer->closing)
		return -EAGAIN;

	if (req->use == SHCA_USE_RECEIVE)
		shca_staging_consider(mr);
	else if (shca_staging_allow_one_sided(mr))
		return -EAGAIN;
	mr->reader_filter |= shca_reader_bit(context->id);

	*resp = (struct shca_map_resp){
		.record = shca_block_place(mr->slot->record),
		.serial = mr->serial,
		.pd = mr->region.pd,
		.access = shca_key_rights(context, mr),
		.mw_type = mr->region.mw_type,
		.iova = mr->region.iova,
		.length = mr->region.length,
		.addr = mr->region.addr,
		.served = mr->is_private,
	};
	resp->withheld = mr->region.access & ~resp->access;
	if (mr->mapping_length && !shca_mappable_publish(&mr->mappable)) {
		resp->mapping_addr = mr->mapping_addr;
		resp->mapping_length = min_t(u64, mr->mapping_length, 1ULL << SHCA_MMAP_SHIFT);
		resp->mapping_mmap_offset = shca_mmap_offset(&mr->mappable);
	}
	return 0;
}

int shca_method_recall(struct shca_context *context, const struct shca_recall_req *req)
{
	struct shca_context *peer =
		shca_table_find(&context->targets, req->peer & SHCA_CONTEXT_NUMBER_MASK);

	if (req->reserved[0] || req->reserved[1] || req->reserved[2])
		return -EINVAL;
	if (!peer || peer->id != req->peer)
		return -ENOENT;
	if (shca_serving_pending(peer))
		return -EAGAIN;
	return !peer->abandoned && !peer->closing && shca_mailbox_is_in_doubt(peer->page) ?
		       -EAGAIN :
		       0;
}
