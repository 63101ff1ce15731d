// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/core/daemon.h"

#include <malloc.h>

#include "drivers/common/core/backend.h"
#include "drivers/common/fabric/switch.h"
#include "drivers/hosted/daemon/cm/cm.h"
#include "drivers/hosted/daemon/context/user.h"
#include "drivers/hosted/daemon/inject/inject.h"
#include "drivers/hosted/daemon/mad/agent.h"
#include "drivers/hosted/daemon/mad/sa.h"
#include "drivers/hosted/daemon/packet/packet.h"
#include "drivers/hosted/daemon/server/server.h"

#define STAGE_BUFFERS 256
#define KEPT_HEAP (64 << 20)
#define US_PER_S (SHCA_SECOND / SHCA_MICROSECOND)
#define MAX_LEAD_TIME (50 * SHCA_MICROSECOND)

u64 shca_backend_now(void)
{
	return shca_clock_ns();
}

void shca_timer_set(struct event *timer, u64 due)
{
	u64 now = shca_backend_now();
	u64 us = due > now ? (due - now + SHCA_MICROSECOND - 1) / SHCA_MICROSECOND : 0;

	evtimer_add(timer, (&(struct timeval){ .tv_sec = (time_t)(us / US_PER_S),
					       .tv_usec = (suseconds_t)(us % US_PER_S) }));
}

/* Otherwise malloc returns their pages at each lull, and faults cost as much as the copies. */
void shca_engine_expect_bursts(void)
{
	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP);
}

/* A wake-up takes as long as a short delay. So while a link has one, we wake early, and spin. */
static u64 lead_time(const struct shca_engine *engine)
{
	return engine->fabric->wire.delaying_cables ? engine->oversleep : 0;
}

void shca_engine_run(struct shca_engine *engine)
{
	u64 due = shca_fabric_run(engine->fabric);

	if (due == SHCA_NEVER) {
		evtimer_del(engine->timer);
		return;
	}
	due -= lead_time(engine);
	engine->alarm = due > shca_backend_now() ? due : 0;
	shca_timer_set(engine->timer, due);
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
	struct shca_engine *engine = argument;
	u64 now = shca_backend_now(), due = shca_fabric_due(engine->fabric);
	u64 limit = now + lead_time(engine);

	if (engine->alarm && now >= engine->alarm)
		engine->oversleep =
			(7 * engine->oversleep + min_t(u64, now - engine->alarm, MAX_LEAD_TIME)) /
			8;
	while (now < due && due <= limit)
		now = shca_backend_now();
	shca_engine_run(engine);
}

int shca_engine_init(struct shca_engine *engine, struct event_base *base,
		     const struct shca_identity *identity, const struct shca_directory *directory)
{
	int err = -ENOMEM;

	*engine = (struct shca_engine){ .base = base, .identity = *identity };
	INIT_LIST_HEAD(&engine->users);
	INIT_LIST_HEAD(&engine->captures);
	INIT_LIST_HEAD(&engine->jobs);
	shca_nodes_init(&engine->nodes, directory);
	engine->timer = evtimer_new(base, on_timer, engine);
	if (!engine->timer)
		return err;
	engine->fabric = shca_fabric_create(STAGE_BUFFERS);
	if (!engine->fabric)
		goto free_timer;
	engine->fabric->on_note = shca_recent_add_for;
	engine->fabric->reader_vectors = true;
	engine->faults = shca_faults_create(engine);
	if (!engine->faults)
		goto destroy_fabric;
	engine->mads = shca_mads_create(engine);
	if (!engine->mads)
		goto destroy_faults;
	engine->fabric->sw->ops = &shca_hosted_management;
	engine->cm = shca_cm_create(engine);
	if (engine->cm)
		return 0;

	shca_mads_destroy(engine->mads);
destroy_faults:
	shca_faults_destroy(engine->faults);
destroy_fabric:
	shca_fabric_destroy(engine->fabric);
free_timer:
	event_free(engine->timer);
	return err;
}

void shca_engine_uninit(struct shca_engine *engine)
{
	shca_jobs_uninit(engine);
	shca_captures_end(engine);
	engine->fabric->sw->ops = NULL;
	shca_cm_destroy(engine->cm);
	shca_sa_cancel_all(engine);
	shca_mads_destroy(engine->mads);
	shca_faults_destroy(engine->faults);
	shca_nodes_uninit(&engine->nodes);
	shca_fabric_destroy(engine->fabric);
	event_free(engine->timer);
}
