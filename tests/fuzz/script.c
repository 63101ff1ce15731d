// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/fuzz/script.h"

#include <jansson.h>
#include <stdarg.h>

#include "drivers/hosted/ipc/identity.h"
#include "tests/fuzz/edit.h"

#define MAX_STEPS 160
#define MAX_EDITS 32
#define TOOL (CLIENTS - 1)

static const struct shca_hello hello = { SHCA_PROTOCOL };

/* The kinds of edit that change the conversation, and not one message. */
enum {
	REPEAT_ANOTHER = 12,
	ALSO_REPEAT_ANOTHER,
	OMIT_OR_HANG_UP,
	PASS_TIME
};

static struct recording {
	const char *link_layer;
	size_t fixed, count;
	struct message steps[MAX_STEPS];
} recordings[] = { { .link_layer = "infiniband" }, { .link_layer = "ethernet" } }, *current;

const void *ask(unsigned int client, int request, enum enclosure enclosure,
		const struct iovec *parts, size_t count)
{
	struct message *message = &current->steps[current->count];
	int err;

	insist(current->count++ < MAX_STEPS);
	*message = (struct message){ client, request, .enclosure = enclosure };
	for (size_t i = 0; i < count && parts[i].iov_len; i++) {
		insist(message->size + parts[i].iov_len <= MAX_MESSAGE);
		memcpy(message->bytes + message->size, parts[i].iov_base, parts[i].iov_len);
		message->size += parts[i].iov_len;
	}
	err = daemon_exchange(message);
	if (err)
		fprintf(stderr, "step %zu of the script, on %s: %s\n", current->count,
			current->link_layer, strerror(-err));
	insist(!err);
	return daemon_reply();
}

void control(const char *name, enum enclosure enclosure, const char *arguments, ...)
{
	char text[MAX_MESSAGE];
	size_t size = sprintf(text, "{'name':'%s','arguments':", name);
	const char *error;
	json_t *reply;
	va_list list;

	va_start(list, arguments);
	size += vsnprintf(text + size, sizeof(text) - size, arguments, list);
	va_end(list);
	insist(size < sizeof(text));
	text[size++] = '}';
	for (size_t i = 0; i < size; i++)
		if (text[i] == '\'')
			text[i] = '"';

	ASK(TOOL, SHCA_REQ_CONTROL, enclosure, { text, size });
	reply = json_loadfd(daemon_reply_file(), 0, NULL);
	error = json_string_value(json_object_get(reply, "error"));
	if (error)
		fprintf(stderr, "%.*s: %s\n", (int)size, text, error);
	insist(reply && !error);
	json_decref(reply);
}

void add_fault(enum shca_fault_site site, enum shca_fault_effect effect, int code, const char *more)
{
	control("fault-add", NO_FILE,
		"{'text':'t','operation':'o','error':'e','site':%d,'commands':-1,'effect':%d,'code':%d%s}",
		site, effect, code, more);
}

void join_node(unsigned int client, unsigned int node)
{
	char name[16], address[32];
	const char *values[SHCA_PROPERTIES] = {
		[SHCA_PROPERTY_LINK_LAYER] = current->link_layer,
		[SHCA_PROPERTY_NODE] = name,
		[SHCA_PROPERTY_ADDRESSES] = address,
	};
	struct shca_identity identity = {};

	snprintf(name, sizeof(name), "node%u", node);
	snprintf(address, sizeof(address), "192.0.2.%u/24", node);
	for (int i = 0; i < SHCA_PROPERTIES; i++)
		insist(!shca_properties[i].set(&identity, values[i]));
	ASK(client, SHCA_REQ_HELLO, NAMESPACE, PART(hello), PART(identity));
}

void allow_edits(void)
{
	current->fixed = current->count;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(recordings); i++) {
		current = &recordings[i];
		daemon_start(current->link_layer);
		ASK(TOOL, SHCA_REQ_HELLO, NO_FILE, PART(hello));
		run_script(i);
		daemon_stop();
	}
	return 0;
}

static size_t step_at(u32 choice)
{
	return current->fixed + choice % (current->count - current->fixed);
}

/* Edits that come after a repetition, for the same step, apply to what is repeated. */
static void play(size_t step, const struct edit *edits, size_t count)
{
	struct message message = current->steps[step];
	bool omitted = false;

	for (const struct edit *edit = edits; edit < edits + count; edit++) {
		const struct message *another = &current->steps[step_at(edit->value)];

		if (step_at(edit->step) != step)
			continue;
		switch (edit->kind % 16) {
		case REPEAT_ANOTHER:
		case ALSO_REPEAT_ANOTHER:
			daemon_exchange(&message);
			message = *another;
			break;
		case OMIT_OR_HANG_UP:
			if (edit->place % 4)
				omitted = true;
			else
				daemon_hang_up(edit->value % CLIENTS);
			break;
		case PASS_TIME:
			for (u32 i = 0; i <= edit->place % 20U; i++)
				daemon_pass_time(1ULL << (20 + edit->value % 16));
			break;
		default:
			edit_message(&message, edit, another);
		}
	}
	if (!omitted)
		daemon_exchange(&message);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct edit edits[MAX_EDITS];
	size_t count;

	if (!size)
		return 0;
	current = &recordings[*data % ARRAY_SIZE(recordings)];
	count = min_t(size_t, (size - 1) / sizeof(*edits), MAX_EDITS);
	memcpy(edits, data + 1, count * sizeof(*edits));

	daemon_start(current->link_layer);
	for (size_t step = 0; step < current->count; step++)
		play(step, edits, count);
	daemon_stop();
	return 0;
}
