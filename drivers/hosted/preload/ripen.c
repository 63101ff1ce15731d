// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Peers may be copying to a registered page, so it moves only while they are all stopped. */
#include "drivers/hosted/preload/ripen.h"

#include "drivers/hosted/preload/critical.h"
#include "drivers/hosted/preload/device.h"
#include "drivers/hosted/preload/memory/memory.h"
#include "drivers/hosted/protocol.h"

/* A peer ends its visit within a MiB's copy, unless it has been stopped itself. */
#define LONGEST_PAUSE_MS 4

static bool has_regions(const struct shca_device *device)
{
	return device->objects.count && !device->forked;
}

static int stop_peers(struct shca_device *device)
{
	int err = has_regions(device) ? shca_device_ask(device, SHCA_REQ_STOP, NULL, 0) : 0;

	for (long pause = 1; err == -EAGAIN && pause <= LONGEST_PAUSE_MS; pause *= 2) {
		shca_critical_pause(pause);
		err = shca_device_ask(device, SHCA_REQ_STOP, NULL, 0);
	}
	return err;
}

/*
 * If the daemon is out of memory, peers go on copying, which reaches pages that have moved too.
 * Only its atomics are then not atomic with those through another region on the same page.
 */
static void report_move(struct shca_device *device, u32 handle, const struct shca_hold *hold)
{
	const struct shca_extent *extents;
	size_t count = shca_hold_extents(hold, &extents);
	struct shca_moved moved = { handle, shca_hold_copy_reason(hold) };
	const struct shca_message request = {
		.code = SHCA_REQ_MOVED,
		.parts = { { &moved, sizeof(moved) },
			   { (void *)extents, count * sizeof(*extents) } },
		.fd = count ? shca_memory_file() : -1,
	};
	struct shca_message reply = {};

	shca_device_call(device, &request, &reply);
}

static int let_peers_go_on(struct shca_device *device)
{
	struct shca_tracked *object;
	u32 handle;

	if (!has_regions(device))
		return 0;
	shca_table_for_each(&device->objects, handle, object)
		if (object->hold && shca_hold_take_news(object->hold))
			report_move(device, handle, object->hold);
	shca_device_ask(device, SHCA_REQ_GO_ON, NULL, 0);
	return 0;
}

void shca_ripen_regions(bool connecting)
{
	if (likely(!shca_memory_may_ripen(connecting)))
		return;
	shca_critical_enter();
	shca_memory_begin_registration();
	if (shca_descriptors_are_own() && shca_memory_begin_ripening()) {
		if (!shca_each_device(stop_peers))
			shca_memory_ripen();
		shca_each_device(let_peers_go_on);
	}
	shca_memory_end_registration();
	shca_critical_leave();
}
