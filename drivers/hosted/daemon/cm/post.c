// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Carries messages between adapters, with the delay and the losses of their cables. */
#include "drivers/common/core/backend.h"
#include "drivers/common/fabric/cable.h"
#include "drivers/hosted/daemon/cm/internal.h"

struct letter {
	struct list_head in_flight;
	struct shca_adapter *from, *to;
	u64 arrival;
	struct shca_cm_message message;
};

static struct letter *letter_at(struct list_head *place)
{
	return container_of(place, struct letter, in_flight);
}

/* In the order of their arrival, but none passes another that goes the same way. */
static void enqueue(struct shca_cm *cm, struct letter *letter)
{
	struct list_head *next = &cm->in_flight;

	for (; next->prev != &cm->in_flight; next = next->prev) {
		const struct letter *earlier = letter_at(next->prev);

		if (earlier->from == letter->from && earlier->to == letter->to)
			letter->arrival = max_t(u64, letter->arrival, earlier->arrival);
		if (earlier->arrival <= letter->arrival)
			break;
	}
	list_add_tail(&letter->in_flight, next);
}

/* Without memory the message is lost, which the protocol allows for. */
static void send_local(struct shca_cm *cm, struct shca_adapter *from,
		       const struct shca_cm_message *message)
{
	struct shca_adapter *to = shca_cm_adapter(cm, message->path.to);
	u64 arrival = to ? shca_cables_carry(from, to) : SHCA_NEVER;
	struct letter *letter = arrival != SHCA_NEVER ? shca_zalloc(sizeof(*letter)) : NULL;

	shca_cm_capture(from, message);
	if (!letter)
		return;
	*letter =
		(struct letter){ .from = from, .to = to, .arrival = arrival, .message = *message };
	enqueue(cm, letter);
}

void shca_cm_send(struct shca_cm *cm, const struct shca_cm_message *message)
{
	struct shca_adapter *from = shca_cm_adapter(cm, message->path.from);

	if (!from)
		return;
	if (shca_cm_is_remote(&message->path))
		shca_cm_send_remote(cm, from, message);
	else
		send_local(cm, from, message);
}

static void arrive(struct shca_cm *cm, const struct letter *letter)
{
	const struct shca_port *port = &letter->to->port;

	if (shca_cables_pass(letter->from, letter->to, 1) &&
	    (!port->ethernet || shca_port_find_gid(port, &letter->message.path.dgid) >= 0))
		shca_cm_receive(cm, shca_hca_of(letter->to)->node, &letter->message);
}

/* Answers join the list meanwhile. */
void shca_cm_deliver(struct shca_cm *cm)
{
	while (!list_empty(&cm->in_flight)) {
		struct letter *letter = list_first_entry(&cm->in_flight, struct letter, in_flight);

		if (letter->arrival > shca_backend_now()) {
			shca_event_add_at(cm->next_arrival, letter->arrival);
			return;
		}
		list_del_init(&letter->in_flight);
		arrive(cm, letter);
		shca_free(letter);
	}
}

static void on_arrival(evutil_socket_t fd, short what, void *cm)
{
	shca_cm_deliver(cm);
}

int shca_cm_post_init(struct shca_cm *cm)
{
	INIT_LIST_HEAD(&cm->in_flight);
	cm->next_arrival = evtimer_new(cm->base, on_arrival, cm);
	return cm->next_arrival ? 0 : -ENOMEM;
}

void shca_cm_post_uninit(struct shca_cm *cm)
{
	struct letter *letter, *later;

	list_for_each_entry_safe(letter, later, &cm->in_flight, in_flight)
		shca_free(letter);
	event_free(cm->next_arrival);
}
