// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the requests of the softhca command, with traffic for them to act on. */
#include "tests/fuzz/verbs.h"

static void use_faults(struct user *user, const struct user *peer)
{
	char qp[32];

	add_fault(SHCA_SITE_VERB, SHCA_EFFECT_ERRNO, ENOMEM, ",'node':'node2/0','nth':2,'every':3");
	COMMAND(peer->client, ALLOC_PD, alloc_pd, 0);
	add_fault(SHCA_SITE_WORK, SHCA_EFFECT_STATUS, IBV_WC_REM_ACCESS_ERR,
		  ",'details':-1,'share':1000000000,'seed':1,'times':1");
	post_write(user, peer);
	control("fault-list", NO_FILE, "{}");
	control("fault-clear", NO_FILE, "{'ids':[2]}");

	snprintf(qp, sizeof(qp), ",'qp':%u", peer->ud_qpn);
	add_fault(SHCA_SITE_WORK, SHCA_EFFECT_QP, 0, qp);
	add_fault(SHCA_SITE_WORK, SHCA_EFFECT_SRQ, 0, ",'node':'node1'");
	add_fault(SHCA_SITE_WORK, SHCA_EFFECT_CQ, 0, ",'node':'node1'");
	add_fault(SHCA_SITE_WORK, SHCA_EFFECT_DEVICE, 0, ",'node':'node2'");
	control("fault-clear", NO_FILE, "{}");
}

static void use_links(struct user *user, const struct user *peer)
{
	control("link", NO_FILE,
		"{'node':'node1/0','rate':100000000000,'delay':10,'loss':1,'seed':1}");
	post_write(user, peer);
	control("link", NO_FILE, "{'node':'node1','peer':'node2','up':false}");
	control("link", NO_FILE, "{}");
	control("link", NO_FILE, "{'node':'node1','peer':'node2','up':true}");
	control("link", NO_FILE, "{'node':'node2','up':false}");
	control("link", NO_FILE, "{'node':'node2','up':true}");
	control("link", NO_FILE, "{'node':'node1','rate':0,'delay':0,'loss':0}");
}

void run_script(bool ethernet)
{
	struct user users[2];

	open_users(users, ethernet);
	allow_edits();
	control("begin-job", QUIET_SOCKET, "{'job':1,'parent':0}");
	control("capture", QUIET_SOCKET, "{}");
	use_links(&users[0], &users[1]);
	insist(expected_psn(&users[1]));
	use_faults(&users[0], &users[1]);
	control("job", NO_FILE, "{'job':1}");
	control("status", NO_FILE, "{}");
	for (unsigned int i = 0; i < 2; i++)
		ask(i, SHCA_REQ_CLOSE, NO_FILE, NULL, 0);
}
