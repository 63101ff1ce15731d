// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Lets consecutive WRITEs to memory that is not mapped share one command. They are checked first,
 * then copied, and then completed, all in one step of a critical section.
 */
#include "providers/softhca/direct/direct.h"
#include "providers/softhca/mailbox/mailbox.h"

struct write_list {
	u32 requests, copies, bytes;
	struct shca_chunk chunks[SHCA_MAX_COPIES];
	u8 copies_up_to[SHCA_MAX_COPIES]; /* the end of each request's */
	struct shca_copy_req copy[SHCA_MAX_COPIES];
};

static bool is_wholly_copied(struct shca_span span)
{
	return span.region &&
	       !shca_ranges_overlap(span.region->mapping_iova, span.region->mapping_length,
				    span.iova, span.length);
}

static bool add_copies(struct write_list *list, const struct shca_grant *grant,
		       const struct shca_span *source, struct shca_span target)
{
	for (u32 done = 0; done < target.length; done += source++->length) {
		void *data = shca_span_pointer(*source);

		if (!data || list->copies == SHCA_MAX_COPIES)
			return false;
		list->copy[list->copies++] = (struct shca_copy_req){
			.peer = grant->peer->id,
			.key = target.region->key,
			.length = source->length,
			.flags = done + source->length == target.length ? SHCA_COPY_LAST_BYTE_LAST :
									  0,
			.reader = grant->delivery.producer.owner,
			.page_addr = (uintptr_t)grant->page,
			.peer_addr = shca_region_addr(target.region, target.iova + done),
			.local_addr = (uintptr_t)data,
		};
	}
	return true;
}

/* The checks are those of a lone WRITE, which is how one that fails them is tried next. */
static bool add_request(struct write_list *list, struct softhca_qp *qp, struct shca_grant *grant)
{
	struct shca_requester *requester = &qp->requester;
	const struct shca_send_wqe *wqe =
		shca_send_entry(requester, requester->head + list->requests);
	struct shca_chunk *chunk = &list->chunks[list->requests];
	struct shca_payload payload;
	struct shca_span target;

	if (wqe->opcode != SHCA_OP_WRITE ||
	    (qp->has_destinations && wqe->dest_qpn != grant->destination) ||
	    shca_request_chunk(requester, wqe, 0, SHCA_DIRECT_CHUNK, &payload, chunk, NULL) ||
	    !chunk->length || chunk->message_length > SHCA_DIRECT_CHUNK - list->bytes ||
	    shca_respond_target(&grant->responder, &grant->delivery, chunk,
				SHCA_ACCESS_REMOTE_WRITE, &target) != SHCA_ACK ||
	    !is_wholly_copied(target))
		return false;
	/* An owner that polls is faster, even with one WRITE at a time. */
	if (!list->requests && shca_is_served(target.region) && shca_suits_mailbox(chunk->length) &&
	    shca_owner_polls(grant->peer, grant->delivery.producer.reader))
		return false;
	if (!add_copies(list, grant, payload.spans, target))
		return false;
	chunk->spans = NULL;
	list->bytes += chunk->length;
	list->copies_up_to[list->requests++] = list->copies;
	return true;
}

static u32 make_copies(struct softhca_context *context, const struct write_list *list)
{
	struct shca_copy_list_resp resp;

	if (shca_method(context, SHCA_METHOD_COPY_LIST, list->copy,
			list->copies_up_to[list->requests - 1] * sizeof(*list->copy), &resp,
			sizeof(resp)))
		return 0;
	return resp.done;
}

static bool may_gather(struct softhca_qp *qp, struct shca_grant *grant)
{
	const struct shca_requester *requester = &qp->requester;
	const struct shca_send_wqe *wqe = shca_send_entry(requester, requester->head);

	if (!(shca_qp_context(qp)->driver.comp_mask & SHCA_CONTEXT_COPY_LIST) || requester->offset)
		return false;
	return !shca_fill_key_cache(grant, &grant->write_cache, wqe->key,
				    SHCA_ACCESS_REMOTE_WRITE) ||
	       !shca_seems_mapped(grant, wqe);
}

bool shca_write_together(struct softhca_qp *qp, struct shca_grant *grant,
			 enum shca_verdict *verdict)
{
	u32 waiting = min_t(u32, qp->tail - qp->requester.head, SHCA_MAX_COPIES), made, i;
	struct write_list list;

	if (!may_gather(qp, grant))
		return false;
	list.requests = list.copies = list.bytes = 0;
	while (list.requests < waiting && add_request(&list, qp, grant))
		;
	if (list.requests < 2 ||
	    !shca_is_in_sequence(&grant->responder, shca_request_psn(&qp->requester), true))
		return false;

	made = make_copies(shca_qp_context(qp), &list);
	*verdict = SHCA_ACK;
	for (i = 0; i < list.requests && list.copies_up_to[i] <= made && *verdict == SHCA_ACK;
	     i++) {
		list.chunks[i].psn = shca_request_psn(&qp->requester);
		*verdict = shca_commit(qp, grant, &list.chunks[i],
				       shca_send_entry(&qp->requester, qp->requester.head)->flags);
	}
	return i > 0;
}
