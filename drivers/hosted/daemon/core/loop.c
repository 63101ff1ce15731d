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

void shca_event_add_at(struct event *timer, u64 due)
{
	u64 now = shca_backend_now();
	u64 us = due > now ? (due - now + SHCA_MICROSECOND - 1) / SHCA_MICROSECOND : 0;

	evtimer_add(timer, (&(struct timeval){ .tv_sec = (time_t)(us / US_PER_S),
					       .tv_usec = (suseconds_t)(us % US_PER_S) }));
}

/* Otherwise malloc returns their pages at each lull, and faults cost as much as the copies. */
void shca_daemon_expect_bursts(void)
{
	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP);
}

/* A wake-up takes as long as a short delay. So while a link has one, we wake early, and spin. */
static u64 lead_time(const struct shca_daemon *daemon)
{
	return daemon->fabric->wire.delaying_cables ? daemon->oversleep : 0;
}

void shca_daemon_run(struct shca_daemon *daemon)
{
	u64 due = shca_fabric_run(daemon->fabric);

	if (due == SHCA_NEVER) {
		evtimer_del(daemon->timer);
		return;
	}
	due -= lead_time(daemon);
	daemon->alarm = due > shca_backend_now() ? due : 0;
	shca_event_add_at(daemon->timer, due);
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
	struct shca_daemon *daemon = argument;
	u64 now = shca_backend_now(), due = shca_fabric_due(daemon->fabric);
	u64 limit = now + lead_time(daemon);

	if (daemon->alarm && now >= daemon->alarm)
		daemon->oversleep =
			(7 * daemon->oversleep + min_t(u64, now - daemon->alarm, MAX_LEAD_TIME)) /
			8;
	while (now < due && due <= limit)
		now = shca_backend_now();
	shca_daemon_run(daemon);
}

int shca_daemon_init(struct shca_daemon *daemon, struct event_base *base,
		     const struct shca_identity *identity, const struct shca_directory *directory)
{
	int err = -ENOMEM;

	*daemon = (struct shca_daemon){ .base = base, .identity = *identity };
	INIT_LIST_HEAD(&daemon->users);
	INIT_LIST_HEAD(&daemon->captures);
	INIT_LIST_HEAD(&daemon->jobs);
	shca_nodes_init(&daemon->nodes, directory);
	daemon->timer = evtimer_new(base, on_timer, daemon);
	if (!daemon->timer)
		return err;
	daemon->fabric = shca_fabric_create(STAGE_BUFFERS);
	if (!daemon->fabric)
		goto free_timer;
	daemon->fabric->on_note = shca_recent_add_for;
	daemon->fabric->reader_vectors = true;
	daemon->faults = shca_faults_create(daemon);
	if (!daemon->faults)
		goto destroy_fabric;
	daemon->mads = shca_mads_create(daemon);
	if (!daemon->mads)
		goto destroy_faults;
	daemon->fabric->sw->ops = &shca_hosted_management;
	daemon->cm = shca_cm_create(daemon);
	if (daemon->cm)
		return 0;

	shca_mads_destroy(daemon->mads);
destroy_faults:
	shca_faults_destroy(daemon->faults);
destroy_fabric:
	shca_fabric_destroy(daemon->fabric);
free_timer:
	event_free(daemon->timer);
	return err;
}

void shca_daemon_uninit(struct shca_daemon *daemon)
{
	shca_jobs_uninit(daemon);
	shca_captures_end(daemon);
	daemon->fabric->sw->ops = NULL;
	shca_cm_destroy(daemon->cm);
	shca_sa_cancel_all(daemon);
	shca_mads_destroy(daemon->mads);
	shca_faults_destroy(daemon->faults);
	shca_nodes_uninit(&daemon->nodes);
	shca_fabric_destroy(daemon->fabric);
	event_free(daemon->timer);
}
