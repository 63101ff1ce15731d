// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/linux/vector.h"

static LIST_HEAD(raised);

static void handle(void *argument)
{
	struct shca_interrupt *interrupt = argument;
	struct ib_cq *cq = interrupt->cq;

	spin_lock(&interrupt->lock);
	/* Pairs with shca_interrupt_raise(): it raises anew, or the handler finds its entry. */
	smp_store_mb(interrupt->pending, false);
	if (cq->comp_handler)
		cq->comp_handler(cq, cq->cq_context);
	spin_unlock(&interrupt->lock);
}

void shca_interrupt_init(struct shca_interrupt *interrupt, struct ib_cq *cq, unsigned int vector)
{
	*interrupt = (struct shca_interrupt){ .cq = cq, .cpu = vector };
	INIT_CSD(&interrupt->call, handle, interrupt);
	spin_lock_init(&interrupt->lock);
}

/* Disarming the CQ was a full barrier after its entry. */
void shca_interrupt_raise(struct shca_interrupt *interrupt)
{
	if (READ_ONCE(interrupt->pending))
		return;
	WRITE_ONCE(interrupt->pending, true);
	list_add_tail(&interrupt->in_raised, &raised);
}

bool shca_interrupts_are_raised(void)
{
	return !list_empty(&raised);
}

void shca_interrupts_deliver(void)
{
	while (!list_empty(&raised)) {
		struct shca_interrupt *interrupt =
			list_first_entry(&raised, struct shca_interrupt, in_raised);

		list_del(&interrupt->in_raised);
		/* This CPU stands in for one that is offline. */
		if (smp_call_function_single_async(interrupt->cpu, &interrupt->call))
			smp_call_function_single_async(smp_processor_id(), &interrupt->call);
	}
}

void shca_interrupt_synchronize(struct shca_interrupt *interrupt)
{
	smp_cond_load_acquire(&interrupt->pending, !VAL);
	spin_lock_irq(&interrupt->lock);
	spin_unlock_irq(&interrupt->lock);
}
