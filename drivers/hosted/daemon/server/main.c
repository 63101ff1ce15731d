// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * softhcad FABRIC LINK-LAYER [foreground [RECEIVE-CONTEXTS...]]
 *
 * A standby or the preload library starts it, with its first client's connection as its standard
 * input. That is also where it says why it cannot start. "softhca daemon" starts it in the
 * foreground.
 */
#include <signal.h>

#include "drivers/hosted/daemon/server/server.h"
#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/spawn.h"
#include "drivers/hosted/ipc/sys.h"

/* With fewer, libevent may end the process without a word. */
#define MIN_DESCRIPTORS 24
/* As the softhca command has it. */
#define EXIT_OWN_FAILURE 125

static void prepare_process(void)
{
	umask(S_IRWXG | S_IRWXO);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	shca_server_hold_signals();
	shca_raise_soft_limits();
}

static struct event_base *create_base(void)
{
	struct event_config *config = event_config_new();
	struct event_base *base;

	if (!config)
		return NULL;
	/* Retry timers are as short as 10 microseconds. */
	event_config_set_flag(config,
			      EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
	base = event_base_new_with_config(config);
	event_config_free(config);
	return base;
}

static int listen_and_serve(struct shca_daemon *daemon, const struct shca_directory *directory)
{
	int listener = shca_directory_listen(directory);
	int err = listener < 0 ? listener : shca_server_run(daemon, listener, SHCA_FIRST_INPUT);

	shca_sys_close(listener);
	return err;
}

static int set_receive_contexts(struct shca_fabric *fabric, char **words)
{
	u32 contexts[SHCA_DATA_LANES], count = 0;

	for (; count < SHCA_DATA_LANES && words[count]; count++)
		contexts[count] = strtoul(words[count], NULL, 10);
	return count ? shca_scheduler_set_contexts(&fabric->scheduler, contexts, count) : 0;
}

/* "foreground" has the arguments after that word, and is NULL for a daemon on demand. */
static int serve(const struct shca_directory *directory, const struct shca_identity *identity,
		 char **foreground)
{
	struct event_base *base = create_base();
	struct shca_daemon daemon;
	int err;

	if (!base)
		return -ENOMEM;
	err = shca_daemon_init(&daemon, base, identity, directory);
	if (!err) {
		daemon.foreground = foreground;
		err = foreground ? set_receive_contexts(daemon.fabric, foreground) : 0;
		err = err ?: listen_and_serve(&daemon, directory);
		shca_daemon_uninit(&daemon);
	}
	event_base_free(base);
	return err;
}

/* Returns 0, or a negative errno and the reason. */
static int claim_and_serve(const char *fabric, const struct shca_identity *identity,
			   char **foreground, const char **why)
{
	struct shca_directory directory;
	int err;

	prepare_process();
	if (sysconf(_SC_OPEN_MAX) < MIN_DESCRIPTORS) {
		*why = "the hard limit on open files is too low for its daemon (ulimit -Hn)";
		return -ENFILE;
	}
	err = shca_directory_claim(&directory, fabric, why);
	if (err == -EEXIST)
		*why = "another daemon serves it";
	if (err)
		return err;
	err = serve(&directory, identity, foreground);
	shca_directory_release(&directory);
	*why = strerror(-err);
	return err;
}

static int run_on_demand(const char *fabric, const struct shca_identity *identity)
{
	int err = shca_disown_starter();
	const char *why = strerror(-err);

	if (!err)
		err = claim_and_serve(fabric, identity, NULL, &why);
	/*
	 * A hang-up would say as much as -EPIPE, but a child of the starter may hold this end too.
	 */
	if (err)
		shca_client_refuse(SHCA_FIRST_INPUT, err == -EEXIST ? -EPIPE : err, why);
	return err && err != -EEXIST ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_in_foreground(const char *fabric, const struct shca_identity *identity,
			     char **arguments)
{
	const char *why;

	if (!claim_and_serve(fabric, identity, arguments, &why))
		return EXIT_SUCCESS;
	fprintf(stderr, "softhca: cannot serve the fabric: %s\n", why);
	return EXIT_OWN_FAILURE;
}

int main(int argc, char **argv)
{
	struct shca_identity identity = {};
	bool has_fabric = argc >= 3 && !shca_identity_set_link_layer(&identity, argv[2]);
	pid_t starter;

	if (has_fabric && argc >= 4 && !strcmp(argv[3], SHCA_FOREGROUND))
		return run_in_foreground(argv[1], &identity, argv + 4);
	if (has_fabric && argc == 3 && shca_fabric_check_peer(STDIN_FILENO, &starter) != -ENOTSOCK)
		return run_on_demand(argv[1], &identity);
	fputs("softhcad starts by itself when needed: see 'softhca --help'\n", stderr);
	return EXIT_FAILURE;
}
