// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/client/client.h"

#include "drivers/hosted/ipc/message.h"
#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/ipc/sys.h"
#include "util/user/log.h"

/* A program that has closed its standard error may have the connection there. */
static bool has_stderr(int connection)
{
	return connection != STDERR_FILENO && !shca_sys(fcntl, STDERR_FILENO, F_GETFD);
}

void shca_log_fd_lend(int connection, bool with_stderr)
{
	int log = shca_log_is_on() && shca_log_path() ? shca_log_open(shca_log_path()) : -ENOENT;
	u32 is_log = log >= 0;
	const struct shca_message request = {
		.code = SHCA_REQ_LOG_FD,
		.parts = { { &is_log, sizeof(is_log) } },
		.fd = is_log ? log : STDERR_FILENO,
	};
	struct shca_message reply = {};
	const char *why;

	if (shca_log_is_on() && (is_log || (with_stderr && has_stderr(connection))))
		shca_message_ask(connection, &request, &reply, &why);
	shca_sys_close(log);
}
