// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/linux/engine.h"

#include <linux/hrtimer.h>
#include <linux/mutex.h>
#include <linux/sched/mm.h>
#include <linux/workqueue.h>

#include "drivers/common/engine/engine.h"
#include "drivers/linux/vector.h"

/* Only a region's ragged ends are copied, which is not worth staging buffers. */
#define STAGE_BUFFERS 0

/* Segments cannot be paged out, so little should be allocated ahead of need. */
#define SEGMENT_GROWTH_LIMIT (2U << 20)

static DEFINE_MUTEX(mutex);
static unsigned int holders_flags;
static struct task_struct *paying_holder;
static struct shca_account *payer;
static struct shca_fabric *fabric;
static struct workqueue_struct *workqueue;
static struct work_struct worker;
static struct hrtimer timer;
static u64 timer_due = SHCA_NEVER;

static DEFINE_SPINLOCK(bells_lock);
static LIST_HEAD(rung_bells);
static bool worker_wanted, worker_awake; /* under bells_lock */

u64 shca_backend_now(void)
{
	return ktime_get_ns();
}

/* Queueing work that is running would wake a second thread, only for it to find that out. */
static void call_worker(struct shca_bell *bell)
{
	unsigned long flags;
	bool asleep;

	spin_lock_irqsave(&bells_lock, flags);
	if (bell && list_empty(&bell->in_rung))
		list_add_tail(&bell->in_rung, &rung_bells);
	asleep = !worker_awake;
	worker_wanted = worker_awake = true;
	spin_unlock_irqrestore(&bells_lock, flags);
	if (asleep)
		queue_work(workqueue, &worker);
}

static bool worker_stays_awake(void)
{
	bool wanted;

	spin_lock_irq(&bells_lock);
	wanted = worker_awake = worker_wanted;
	spin_unlock_irq(&bells_lock);
	return wanted;
}

/* An allocation of the model's must not wait for writes to storage that lies beyond the model. */
struct shca_fabric *shca_engine_lock(void)
{
	mutex_lock(&mutex);
	holders_flags = memalloc_noio_save();
	return fabric;
}

void shca_engine_lock_for(struct shca_account *account)
{
	shca_engine_lock();
	payer = account;
	WRITE_ONCE(paying_holder, current);
}

struct shca_account *shca_engine_payer(void)
{
	return READ_ONCE(paying_holder) == current ? payer : NULL;
}

/* The soft interrupts that the handlers raise run once the engine is free. */
static void release(void)
{
	WRITE_ONCE(paying_holder, NULL);
	memalloc_noio_restore(holders_flags);
	if (!shca_interrupts_are_raised()) {
		mutex_unlock(&mutex);
		return;
	}
	local_bh_disable();
	shca_interrupts_deliver();
	mutex_unlock(&mutex);
	local_bh_enable();
}

/* The timer is only ever brought forward: ringing for nothing costs less than resetting it. */
void shca_engine_unlock(void)
{
	u64 due = shca_scheduler_due(&fabric->scheduler);
	bool now = due != SHCA_NEVER && due <= shca_backend_now();

	if (!now && due < timer_due) {
		timer_due = due;
		hrtimer_start(&timer, ns_to_ktime(due), HRTIMER_MODE_ABS);
	}
	release();
	if (now)
		call_worker(NULL);
}

void shca_engine_run_and_unlock(void)
{
	/* The work may be anyone's. */
	payer = NULL;
	shca_scheduler_run(&fabric->scheduler);
	shca_engine_unlock();
}

void shca_bell_init(struct shca_bell *bell, struct shca_context *context,
		    enum shca_ring_queue queue, u32 id)
{
	*bell = (struct shca_bell){ .context = context, .req = { .queue = queue, .id = id } };
	INIT_LIST_HEAD(&bell->in_rung);
}

/* Taking the mutex waits for a worker that is answering the bell. */
void shca_bell_uninit(struct shca_bell *bell)
{
	shca_engine_lock();
	spin_lock_irq(&bells_lock);
	list_del_init(&bell->in_rung);
	spin_unlock_irq(&bells_lock);
	shca_engine_unlock();
}

void shca_bell_ring(struct shca_bell *bell)
{
	call_worker(bell);
}

/* A bell that is rung from here on brings the worker back. */
static void answer_bells(void)
{
	LIST_HEAD(bells);

	spin_lock_irq(&bells_lock);
	worker_wanted = false;
	list_splice_init(&rung_bells, &bells);
	while (!list_empty(&bells)) {
		struct shca_bell *bell = list_first_entry(&bells, struct shca_bell, in_rung);

		list_del_init(&bell->in_rung);
		spin_unlock_irq(&bells_lock);
		shca_method_ring(bell->context, &bell->req);
		spin_lock_irq(&bells_lock);
	}
	spin_unlock_irq(&bells_lock);
}

static void work(struct work_struct *unused)
{
	do {
		shca_engine_lock();
		if (timer_due <= shca_backend_now())
			timer_due = SHCA_NEVER;
		answer_bells();
		shca_engine_run_and_unlock();
		cond_resched();
	} while (worker_stays_awake());
}

static enum hrtimer_restart on_timer(struct hrtimer *unused)
{
	call_worker(NULL);
	return HRTIMER_NORESTART;
}

int shca_engine_init(void)
{
	fabric = shca_model_create(STAGE_BUFFERS);
	if (!fabric)
		return -ENOMEM;
	fabric->segment_growth_limit = SEGMENT_GROWTH_LIMIT;
	fabric->confines_readers = true;

	workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!workqueue) {
		shca_fabric_destroy(fabric);
		return -ENOMEM;
	}
	INIT_WORK(&worker, work);
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	timer.function = on_timer;
	return 0;
}

/* With the adapters gone the timer queue is empty, so nothing sets the timer again. */
void shca_engine_uninit(void)
{
	hrtimer_cancel(&timer);
	destroy_workqueue(workqueue);
	shca_fabric_destroy(fabric);
}
