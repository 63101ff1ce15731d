/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What every subcommand uses. */
#ifndef SHCA_TOOLS_COMMAND_H
#define SHCA_TOOLS_COMMAND_H

#include <argp.h>
#include <jansson.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/spawn.h"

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
int shca_daemon_main(int argc, char **argv);
int shca_fault_main(int argc, char **argv);
int shca_doctor_main(int argc, char **argv);

/* ---- arguments.c ---- */

/* argp_parse(), whose complaints about options spell control characters out. */
void shca_parse_arguments(const struct argp *argp, int argc, char **argv, unsigned int flags,
			  void *input);

/* ---- output.c ---- */

/* The --json option. Its input is a bool. */
extern const struct argp shca_json_argp;

/* Prints one line on the standard error, in which control characters are spelled out. */
__attribute__((format(printf, 1, 2))) void shca_warn(const char *format, ...);

/* The same, and exits with SHCA_EXIT_FAILURE. */
__attribute__((noreturn, format(printf, 1, 2))) void shca_die(const char *format, ...);

/* Returns a new string. */
__attribute__((format(printf, 1, 2))) char *shca_format(const char *format, ...);

/* Returns a new string, in which control characters and bytes that are not UTF-8 are spelled out.
 */
char *shca_printable(const char *string);
json_t *shca_json_printable(const char *string);

/* Dies unless the text is UTF-8. */
json_t *shca_json_text(const char *text);
void shca_json_print(const json_t *value);

/* Members of an object. One that is missing is 0, or empty. */
long long shca_member_number(const json_t *object, const char *key);
const char *shca_member_text(const json_t *object, const char *key);

/* ---- control.c ---- */

/* Returns a connection, which keeps the daemon alive, or -1 if none is running. May die. */
int shca_control_connect(const char *fabric);

/*
 * Takes over the arguments, which may be NULL, and sends a copy of "fd" unless that is -1. Returns
 * the result once the request is in effect, or NULL if the daemon has left. If the daemon refuses,
 * it dies with the reason.
 */
json_t *shca_control_ask(int connection, const char *name, json_t *arguments, int fd);

/* Both, for one request. Returns NULL if no daemon is running. */
json_t *shca_control_try(const char *fabric, const char *name, json_t *arguments);

/* The same, but it dies if none is. */
json_t *shca_control_call(const char *fabric, const char *name, json_t *arguments);

/* ---- tree.c ---- */

#define SHCA_PRELOAD "libsofthca-preload.so"
/* What stands for it in LD_PRELOAD. */
#define SHCA_FILTER "libsofthca-filter.so"
/* libibverbs adds "-rdmav", its private ABI number and ".so". */
#define SHCA_PROVIDER "libsofthca"

/* Each returns an absolute path in a new string, or dies. */
char *shca_find_command(void);
char *shca_find_libraries(void);
char *shca_find_program_path(const char *name);

shca_find_program shca_find_own_program;

#endif
