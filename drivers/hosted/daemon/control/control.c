// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/core/call.h"

#include <sys/mman.h>
#include <unistd.h>

#include "drivers/hosted/daemon/control/control.h"
#include "drivers/hosted/daemon/inject/inject.h"
#include "drivers/hosted/daemon/packet/packet.h"

/* Ends a daemon that nobody uses, for one that is to run in the foreground. */
static int make_way(struct shca_control *control)
{
	const struct shca_node *node;

	if (control->daemon->foreground)
		return shca_control_fail(control, "another 'softhca daemon' serves the fabric");
	shca_for_each_node(node, control->daemon)
		if (node->members)
			return shca_control_fail(
				control,
				"the fabric has a daemon, which programs on the node %s use; end them first",
				node->name);
	event_base_loopbreak(control->daemon->base);
	return 0;
}

static const struct control_handler {
	const char *name;
	int (*handle)(struct shca_control *control);
} handlers[] = {
	{ "capture", shca_capture_control },
	{ "link", shca_link_control },
	{ "make-way", make_way },
	{ "begin-job", shca_serve_begin_job },
	{ "job", shca_serve_job },
	{ "fault-add", shca_fault_add },
	{ "fault-clear", shca_fault_clear },
	{ "fault-list", shca_fault_list },
	{ "status", shca_status_report },
};

static int dispatch(struct shca_control *control, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
		if (!strcmp(name, handlers[i].name))
			return handlers[i].handle(control);
	return shca_control_fail(control, "the daemon knows no request '%s'", name);
}

static json_t *answer(struct shca_control *control, const char *name)
{
	int err = dispatch(control, name);

	if (err && !control->reason)
		control->reason = json_string(strerror(-err));
	return json_pack("{so so*}", "result", control->result,
			 err == -EINPROGRESS ? "waiting" : "error", control->reason);
}

static int file_of(const char *text)
{
	int file = memfd_create("softhca-reply", MFD_CLOEXEC);
	ssize_t length = (ssize_t)strlen(text);

	if (file < 0)
		return -errno;
	if (pwrite(file, text, length, 0) == length)
		return file;
	close(file);
	return -ENOMEM;
}

static int give(struct shca_call *call, json_t *reply)
{
	char *text = json_dumps(reply, JSON_COMPACT);

	call->reply_fd = text ? file_of(text) : -ENOMEM;
	call->gives_fd = true;
	free(text);
	json_decref(reply);
	return call->reply_fd < 0 ? call->reply_fd : 0;
}

int shca_control_serve(struct shca_daemon *daemon, struct shca_call *call)
{
	struct shca_control control = { .daemon = daemon, .fd = call->request_fd };
	json_t *request, *earlier = NULL;
	const char *name;
	int err = -EINVAL;

	if (call->request_fd == -EMFILE)
		return -ENFILE;
	request = json_loadb(call->request, call->request_size, 0, NULL);
	if (!json_unpack(request, "{ss so s?o}", "name", &name, "arguments", &control.arguments,
			 "result", &earlier)) {
		control.again = earlier;
		control.result = earlier ? json_incref(earlier) : json_object();
		err = give(call, answer(&control, name));
		call->request_fd = control.fd;
	}
	json_decref(request);
	return err;
}
