/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A slow-path override keeps traffic off the direct path while the driver has to see it. */
#ifndef SHCA_COMMON_VERBS_OVERRIDE_H
#define SHCA_COMMON_VERBS_OVERRIDE_H

#include "drivers/common/verbs/qp.h"

struct shca_override {
	/* Whether it applies to the packets from one QP to another. NULL covers all. */
	bool (*covers)(const struct shca_override *override, const struct shca_qp *sender,
		       const struct shca_qp *target);
	struct list_head in_fabric;
};

/* Each calls shca_overrides_changed(). */
void shca_override_start(struct shca_fabric *fabric, struct shca_override *override);
void shca_override_end(struct shca_fabric *fabric, struct shca_override *override);

/* Call it when what they cover has changed. It ends every grant, and every refusal of one. */
void shca_overrides_changed(struct shca_fabric *fabric);

/* Whether all who were on the direct path at the last change have left it. */
bool shca_overrides_are_in_effect(struct shca_fabric *fabric);

bool shca_override_applies(const struct shca_qp *sender, const struct shca_qp *target);

/* A request that is about to start, or the receive that a message is about to complete. */
struct shca_work {
	struct shca_qp *qp;
	/* Whose queue it is in, which for an XRC target is not the QP's context. */
	struct shca_context *context;
	bool is_receive;
	u8 opcode;
};

/* A backend that injects faults puts one in its fabric. */
struct shca_injector {
	/* Whether a request of the QP's could fail. shca_overrides_changed() has it asked again. */
	bool (*watches)(const struct shca_injector *injector, const struct shca_qp *qp);

	/* Whether a fault hits the work if that is counted next. Sets any status that it gets. */
	bool (*foresee)(const struct shca_injector *injector, const struct shca_work *work,
			u8 *status);

	/* Once for each piece of work that happens. It may call the shca_*_break() functions. */
	void (*count)(struct shca_injector *injector, const struct shca_work *work);
};

#endif
