// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests to a fabric's daemon, whose handlers are in drivers/hosted/daemon/control/. */
#include "tools/command.h"

#include <stdlib.h>
#include <string.h>

#include "drivers/hosted/ipc/message.h"
#include "drivers/hosted/ipc/sys.h"

#define REPEAT_INTERVAL_US 2000
#define SILENT_REPEATS 1000

int shca_control_connect(const char *fabric)
{
	struct shca_hello answer;
	const char *why;
	int connection = shca_fabric_connect(fabric, &why);
	int err = connection < 0 ? connection : shca_greet_daemon(connection, NULL, &answer, &why);

	if (!err)
		return connection;
	shca_sys_close(connection);
	if (err != -ENOENT && err != -EPIPE)
		shca_die("cannot use the fabric %s: %s", fabric, why);
	return -1;
}

static json_t *read_reply(int fd)
{
	FILE *file = fdopen(fd, "r");
	json_error_t error;
	json_t *reply;

	if (!file)
		shca_die("cannot read the daemon's reply: %s", strerror(errno));
	reply = json_loadf(file, 0, &error);
	fclose(file);
	if (!reply)
		shca_die("cannot read the daemon's reply: %s", error.text);
	return reply;
}

static json_t *exchange(int connection, const json_t *request, int fd)
{
	char text[SHCA_MAX_REQUEST];
	size_t size = json_dumpb(request, text, sizeof(text), JSON_COMPACT);
	const struct shca_message message = {
		.code = SHCA_REQ_CONTROL,
		.parts = { { text, size } },
		.fd = fd,
	};
	struct shca_message reply = {};
	const char *why;
	int err;

	if (size > sizeof(text))
		shca_die("the request is too long: the daemon takes %zu bytes", sizeof(text));
	err = shca_message_ask(connection, &message, &reply, &why);
	if (err == -EPIPE)
		return NULL;
	if (err)
		shca_die("cannot use the fabric: %s", why);
	if (reply.fd < 0)
		shca_die("the daemon cannot answer: %s",
			 strerror(reply.code ? -reply.code : EMFILE));
	return read_reply(reply.fd);
}

json_t *shca_control_ask(int connection, const char *name, json_t *arguments, int fd)
{
	json_t *request =
		json_pack("{ss so}", "name", name, "arguments", arguments ?: json_object());
	json_t *reply, *result;

	for (unsigned long repeats = 0; (reply = exchange(connection, request, fd)); repeats++) {
		const char *waiting = json_string_value(json_object_get(reply, "waiting"));
		const char *error = json_string_value(json_object_get(reply, "error"));

		if (error)
			shca_die("%s", error);
		if (!waiting)
			break;
		if (repeats == SILENT_REPEATS)
			shca_warn("waiting for %s", waiting);
		json_object_set(request, "result", json_object_get(reply, "result"));
		json_decref(reply);
		fd = -1;
		usleep(REPEAT_INTERVAL_US);
	}
	result = json_incref(json_object_get(reply, "result"));
	json_decref(reply);
	json_decref(request);
	return result;
}

json_t *shca_control_try(const char *fabric, const char *name, json_t *arguments)
{
	int connection = shca_control_connect(fabric);
	json_t *result;

	if (connection < 0) {
		json_decref(arguments);
		return NULL;
	}
	result = shca_control_ask(connection, name, arguments, -1);
	shca_sys_close(connection);
	return result;
}

json_t *shca_control_call(const char *fabric, const char *name, json_t *arguments)
{
	json_t *result = shca_control_try(fabric, name, arguments);

	if (!result)
		shca_die("nothing is running on the fabric %s", fabric);
	return result;
}
