// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A reader that falls behind slows the senders down, and misses nothing. One that has stopped must
 * not stop the fabric for good, so it then misses packets, and is told how many.
 */
#include "drivers/hosted/daemon/packet/packet.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "drivers/common/core/backend.h"
#include "drivers/common/fabric/cable.h"

#define BACKLOG (8 << 20)
#define MAX_BACKLOG (64 << 20)
#define PATIENCE_S 3

struct capture {
	struct shca_daemon *daemon;
	struct list_head in_daemon;
	struct shca_tap tap;
	struct bufferevent *stream;
	bool reader_has_stopped, ending;
	u64 missed;
};

static struct evbuffer *backlog_of(const struct capture *capture)
{
	return bufferevent_get_output(capture->stream);
}

static bool is_full(const struct capture *capture)
{
	return evbuffer_get_length(backlog_of(capture)) >= BACKLOG;
}

struct capture_entry {
	struct shca_capture_record record;
	u8 bytes[SHCA_MAX_PACKET];
};

static void add_entry(struct capture *capture, struct capture_entry *entry, u64 time, size_t length)
{
	entry->record = (struct shca_capture_record){ .time = time,
						      .missed = capture->missed,
						      .length = length };
	if (evbuffer_add(backlog_of(capture), entry, sizeof(entry->record) + length))
		capture->missed++;
	else
		capture->missed = 0;
	capture->tap.congested = is_full(capture) && !capture->reader_has_stopped;
}

/* Other hosts do not wait for the reader. */
static bool misses(struct capture *capture, u32 packets)
{
	size_t limit = capture->reader_has_stopped ? BACKLOG : MAX_BACKLOG;

	if (evbuffer_get_length(backlog_of(capture)) < limit)
		return false;
	capture->missed += packets;
	return true;
}

static void see(struct shca_tap *tap, const struct shca_burst *burst)
{
	struct capture *capture = container_of(tap, struct capture, tap);
	u32 packets = shca_burst_packets(burst);
	struct capture_entry entry;

	if (burst->remote || misses(capture, packets))
		return;
	for (u32 i = 0; i < packets; i++)
		add_entry(capture, &entry, burst->start + (burst->end - burst->start) * i / packets,
			  shca_packet_encode(burst, i, entry.bytes));
}

void shca_captures_add(struct shca_daemon *daemon, const struct shca_outer_headers *outer,
		       const u8 *transport, u32 size)
{
	struct capture *capture;
	struct capture_entry entry;

	list_for_each_entry(capture, &daemon->captures, in_daemon)
		if (!capture->ending && !misses(capture, 1))
			add_entry(capture, &entry, shca_backend_now(),
				  shca_packet_wrap(outer, transport, size, entry.bytes));
}

static void stop_capturing(struct capture *capture)
{
	const struct shca_capture_record last = { .missed = capture->missed };

	if (capture->ending)
		return;
	capture->ending = true;
	shca_tap_detach(capture->daemon->fabric, &capture->tap);
	evbuffer_add(backlog_of(capture), &last, sizeof(last));
}

static void destroy(struct capture *capture)
{
	stop_capturing(capture);
	bufferevent_free(capture->stream);
	list_del_init(&capture->in_daemon);
	shca_free(capture);
}

/* After each write that leaves no more than half the backlog. */
static void on_room(struct bufferevent *stream, void *argument)
{
	struct capture *capture = argument;

	capture->tap.congested = capture->reader_has_stopped = false;
	if (capture->ending && !evbuffer_get_length(backlog_of(capture)))
		destroy(capture);
}

static void on_event(struct bufferevent *stream, short what, void *argument)
{
	struct capture *capture = argument;
	struct shca_daemon *daemon = capture->daemon;

	if (what & BEV_EVENT_TIMEOUT) {
		capture->reader_has_stopped = true;
		capture->tap.congested = false;
		bufferevent_enable(stream, EV_WRITE);
	} else if (what == (BEV_EVENT_READING | BEV_EVENT_EOF)) {
		stop_capturing(capture);
	} else {
		destroy(capture);
	}
	shca_daemon_run(daemon);
}

static int start(struct shca_daemon *daemon, int socket)
{
	struct capture *capture = shca_zalloc(sizeof(*capture));
	struct bufferevent *stream =
		capture ? bufferevent_socket_new(daemon->base, socket, BEV_OPT_CLOSE_ON_FREE) :
			  NULL;

	if (!stream) {
		shca_free(capture);
		return -ENOMEM;
	}
	*capture = (struct capture){ .daemon = daemon, .tap.see = see, .stream = stream };
	bufferevent_setcb(stream, NULL, on_room, on_event, capture);
	/* The reader has nothing to say, and no more than a byte of it is kept. */
	bufferevent_setwatermark(stream, EV_READ, 0, 1);
	bufferevent_setwatermark(stream, EV_WRITE, BACKLOG / 2, 0);
	bufferevent_set_max_single_write(stream, BACKLOG);
	bufferevent_set_timeouts(stream, NULL, &(struct timeval){ .tv_sec = PATIENCE_S });
	bufferevent_enable(stream, EV_READ | EV_WRITE);
	list_add_tail(&capture->in_daemon, &daemon->captures);
	shca_daemon_expect_bursts();
	shca_tap_attach(daemon->fabric, &capture->tap);
	return 0;
}

int shca_capture_control(struct shca_control *control)
{
	struct shca_daemon *daemon = control->daemon;
	int err;

	if (!control->again) {
		if (control->fd < 0 || evutil_make_socket_nonblocking(control->fd))
			return -EBADF;
		err = start(daemon, control->fd);
		if (err)
			return err;
		control->fd = -1;
		json_object_set_new(control->result, "ethernet",
				    json_boolean(shca_identity_is_ethernet(&daemon->identity)));
	}
	return shca_control_await_overrides(control);
}

void shca_captures_end(struct shca_daemon *daemon)
{
	struct capture *capture, *later;

	list_for_each_entry_safe(capture, later, &daemon->captures, in_daemon) {
		stop_capturing(capture);
		evbuffer_unfreeze(backlog_of(capture), true);
		evbuffer_write(backlog_of(capture), bufferevent_getfd(capture->stream));
		destroy(capture);
	}
}
