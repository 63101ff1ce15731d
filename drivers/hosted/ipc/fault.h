/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A fault, as the command describes it to the daemon: a JSON object with these members.
 *
 *	text			the words that describe it, in their clean form
 *	operation, error	the first two of them
 *	site, commands		an enum shca_fault_site, and a mask of the commands there
 *	details			a mask of opcodes or of QP states; absent for all
 *	effect, code		an enum shca_fault_effect, and the errno, event or status
 *	node, pid, qp		whose operations match; absent for anybody's
 *	nth, every, share, seed, times	which of the matching ones fail; see SHCA_WHOLE_SHARE
 */
#ifndef SHCA_IPC_FAULT_H
#define SHCA_IPC_FAULT_H

/* A JSON array of faults, for each process that inherits it. */
#define SHCA_ENV_FAULTS "SOFTHCA_FAULTS"
#define SHCA_MAX_RUN_FAULTS 16
#define SHCA_MAX_FAULTS_TEXT 16384

/* A seed, in decimal. */
#define SHCA_ENV_CHAOS "SOFTHCA_CHAOS"

enum shca_fault_site {
	SHCA_SITE_VERB, /* the commands of <rdma/ib_user_verbs.h> */
	SHCA_SITE_CM, /* those of <rdma/rdma_user_cm.h> */
	SHCA_SITE_WORK, /* the two below */
};

enum {
	SHCA_WORK_SEND,
	SHCA_WORK_RECEIVE
};

enum shca_fault_effect {
	SHCA_EFFECT_ERRNO,
	SHCA_EFFECT_CM_EVENT,
	SHCA_EFFECT_STATUS,
	/* These break an object. */
	SHCA_EFFECT_QP,
	SHCA_EFFECT_CQ,
	SHCA_EFFECT_SRQ,
	SHCA_EFFECT_DEVICE,
	SHCA_EFFECTS
};

#endif
