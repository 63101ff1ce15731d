// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/core/call.h"

#include <stdarg.h>

#include "drivers/common/verbs/override.h"
#include "drivers/hosted/ipc/sys.h"

int shca_control_fail(struct shca_control *control, const char *format, ...)
{
	va_list args;

	json_decref(control->reason);
	va_start(args, format);
	control->reason = json_vsprintf(format, args);
	va_end(args);
	return -EINVAL;
}

int shca_control_not_yet(struct shca_control *control, const char *what)
{
	shca_control_fail(control, "%s", what);
	return -EINPROGRESS;
}

int shca_control_await_overrides(struct shca_control *control)
{
	if (shca_overrides_are_in_effect(control->daemon->fabric))
		return 0;
	return shca_control_not_yet(control, "transfers that are under way");
}

int shca_control_unpack(struct shca_control *control, const char *format, ...)
{
	json_error_t error;
	va_list args;
	int err;

	va_start(args, format);
	err = json_vunpack_ex(control->arguments, &error, 0, format, args);
	va_end(args);
	return err ? shca_control_fail(control, "malformed request: %s", error.text) : 0;
}

/* The kernel may cut a name in the middle of a character, and JSON holds only UTF-8. */
json_t *shca_describe_process(pid_t pid)
{
	char path[32], name[32] = "";
	ssize_t length;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	length = fd < 0 ? 0 : read(fd, name, sizeof(name)) - 1;
	shca_sys_close(fd);
	for (; length > 0; length--) {
		json_t *text = json_stringn(name, length);

		if (text)
			return text;
	}
	return json_string("");
}
