// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the driver's own methods, and the requests for files that follow them. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/fuzz/verbs.h"
#include "transport/queue/epoch.h"

static void map_file(const struct user *user, u64 offset, u64 length)
{
	ASK(user->client, SHCA_REQ_MMAP, NO_FILE, PART(((struct shca_mmap){ offset, length })));
}

static void get_grant(const struct user *user, const struct user *peer, bool ethernet)
{
	struct shca_av av = { .dlid = peer->lid, .port = 1, .global = ethernet, .gid_index = 3 };
	struct shca_grant_resp grant;

	memcpy(&av.dgid, peer->gid, sizeof(av.dgid));
	METHOD(user->client, GRANT, grant, user->ud_qpn, peer->ud_qpn, av, .qkey = SHCA_QKEY_OWN);
	grant = *(const struct shca_grant_resp *)METHOD(user->client, GRANT, grant,
							.qpn = user->rc_qpn);
	map_file(user, grant.page.mmap_offset, grant.page.segment_size);
	store(user, grant.page, offsetof(struct shca_context_page, readers[0].section),
	      PART((u64){ shca_section_tag(user->id, peer->rc_qpn) }));
	METHOD(user->client, LEAVE, leave, .peer = peer->id);
}

static void use_memory(const struct user *user, const struct user *peer)
{
	const struct shca_map_resp *map;
	u64 offset;

	METHOD(user->client, MAP, map, peer->id, peer->key, .use = SHCA_USE_RECEIVE);
	map = METHOD(user->client, MAP, map, peer->id, peer->key, .use = SHCA_USE_ONE_SIDED);
	offset = map->mapping_mmap_offset;
	map_file(user, offset, map->mapping_length);
	map_file(user, offset + getpagesize(), getpagesize());
	ASK(user->client, SHCA_REQ_GET_MEMORY, NO_FILE, PART(peer->id));
	METHOD(user->client, COPY, copy, peer->id, peer->key, 0x11000, SHCA_COPY_LAST_BYTE_LAST,
	       .peer_addr = REGION_ADDR + 1);
	METHOD(user->client, COPY, copy, peer->id, peer->key, 3 * getpagesize(),
	       SHCA_COPY_FROM_PEER, .peer_addr = REGION_ADDR);
}

static void ring_and_wake(const struct user *user, const struct user *peer)
{
	ASK(user->client, SHCA_REQ_NOTIFY, NO_FILE, PART((u64){ SHCA_METHOD_RING }),
	    PART(((struct shca_ring_req){ SHCA_RING_SEND, user->rc_qpn, 0 })));
	METHOD(user->client, RING, ring, SHCA_RING_RECEIVE, user->rc_qpn, 0);
	METHOD(user->client, RING, ring, SHCA_RING_SRQ, user->srq_id, 0);
	METHOD(user->client, WAKE, wake, peer->cq_id, 0, 0);
	METHOD(user->client, WAKE, wake, user->cq_id, SHCA_WAKE_WATCH, 0);
	ASK(user->client, SHCA_REQ_GET_WAKER, NO_FILE, PART(peer->cq_id));
}

static void move_pages(const struct user *user, struct shca_extent extent, bool detached)
{
	ASK(user->client, SHCA_REQ_SUSPEND, NO_FILE, PART(user->mr_id));
	ASK(user->client, SHCA_REQ_MOVED, PAGE_FILE,
	    PART(((struct shca_moved){ user->mr_id, extent })));
	ASK(user->client, SHCA_REQ_RESUME, NO_FILE,
	    PART(((struct shca_resume){ user->mr_id, SHCA_COPY_NONE, detached })));
}

/* The page between the two that have migrated. */
static void share_page(const struct user *user)
{
	const u64 page = getpagesize(), addr = REGION_ADDR + page;
	struct stat st;

	insist(!fstat(daemon_enclosure(PROCESS_MEMORY), &st));
	ASK(user->client, SHCA_REQ_SHARE, PROCESS_MEMORY,
	    PART(((struct shca_share){
		    user->mr_id, { addr, page, addr }, { st.st_dev, st.st_ino, 0 }, true })));
}

void run_script(bool ethernet)
{
	struct user users[2], *user = &users[0], *peer = &users[1];

	open_users(users, ethernet);
	allow_edits();
	METHOD(user->client, EXPLAIN, explain, .qpn = user->rc_qpn);
	share_page(peer);
	get_grant(user, peer, ethernet);
	use_memory(user, peer);
	ring_and_wake(user, peer);
	post_write(user, peer);
	insist(expected_psn(peer));

	move_pages(peer, (struct shca_extent){ REGION_ADDR, 2UL * getpagesize(), 0 }, false);
	use_memory(user, peer);
	move_pages(peer,
		   (struct shca_extent){ REGION_ADDR + getpagesize(), getpagesize(),
					 SHCA_EXTENT_COPIED | REGION_ADDR },
		   true);
	COMMAND(peer->client, DEREG_MR, dereg_mr, peer->mr);
	METHOD(peer->client, CLOSE, close, { 0 });
	ask(peer->client, SHCA_REQ_CLOSE, NO_FILE, NULL, 0);
	METHOD(user->client, EXPLAIN, explain, .qpn = SHCA_NO_QPN);
}
