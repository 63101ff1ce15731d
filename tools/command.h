/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_TOOLS_COMMAND_H
#define SHCA_TOOLS_COMMAND_H

/* As env(1) and timeout(1) have them, to stay clear of a command's own statuses. */
enum {
	SHCA_EXIT_NO_TRAFFIC = 123,
	SHCA_EXIT_TIMED_OUT = 124,
	SHCA_EXIT_FAILURE = 125,
	SHCA_EXIT_CANNOT_RUN = 126,
	SHCA_EXIT_NOT_FOUND = 127,
};

/* Each gets the arguments from its own name on, and returns the exit status. */
int shca_run_main(int argc, char **argv);
int shca_env_main(int argc, char **argv);
int shca_status_main(int argc, char **argv);
int shca_link_main(int argc, char **argv);
int shca_capture_main(int argc, char **argv);
int shca_daemon_main(int argc, char **argv);
int shca_fault_main(int argc, char **argv);
int shca_doctor_main(int argc, char **argv);

#endif
