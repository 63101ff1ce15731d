/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Completion vectors, one for each CPU. A kernel consumer's handler runs as it would with a real
 * adapter: on its vector's CPU, with interrupts off, and never beside itself.
 */
#ifndef SHCA_LINUX_VECTOR_H
#define SHCA_LINUX_VECTOR_H

#include <linux/smp.h>
#include <rdma/ib_verbs.h>

struct shca_interrupt {
	call_single_data_t call;
	struct ib_cq *cq;
	struct list_head in_raised;
	unsigned int cpu;
	bool pending; /* from being raised until the handler starts */
	spinlock_t lock; /* held around the handler */
};

static inline unsigned int shca_vector_count(void)
{
	return nr_cpu_ids;
}

void shca_interrupt_init(struct shca_interrupt *interrupt, struct ib_cq *cq, unsigned int vector);

/* Under the engine, which delivers it when it is unlocked. */
void shca_interrupt_raise(struct shca_interrupt *interrupt);

/* Waits for a handler that is due. Under the engine, so that other QPs cannot keep raising it. */
void shca_interrupt_synchronize(struct shca_interrupt *interrupt);

/* For the engine, which is locked. Soft interrupts must be off for the second. */
bool shca_interrupts_are_raised(void);
void shca_interrupts_deliver(void);

#endif
