// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * softhcad FABRIC LINK-LAYER [foreground [RECEIVE-CONTEXTS...]]
 *
 * The preload library starts it, with the starter's connection as its standard input. That is also
 * where it says why it cannot start. "softhca daemon" starts it in the foreground.
 */
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "drivers/hosted/daemon/client.h"
#include "drivers/hosted/daemon/directory.h"
#include "drivers/hosted/daemon/server.h"
#include "drivers/hosted/fabric.h"
#include "drivers/hosted/sys.h"

#define FIRST_CONNECTION 3

/* With fewer, libevent may end the process without a word. */
#define MIN_DESCRIPTORS 24
/* As the softhca command has it. */
#define EXIT_OWN_FAILURE 125

static void raise_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
}

static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The daemon serves every program of the fabric, so it keeps nothing of the one that started it. */
static int disown_starter(void)
{
	cpu_set_t all_cpus;
	int null;

	if (dup2(STDIN_FILENO, FIRST_CONNECTION) < 0)
		return -errno;
	closefrom(FIRST_CONNECTION + 1);
	null = open("/dev/null", O_RDWR);
	if (null < 0 || chdir("/"))
		return -errno;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);

	reset_signals();
	memset(&all_cpus, 0xff, sizeof(all_cpus));
	sched_setaffinity(0, sizeof(all_cpus), &all_cpus);
	return 0;
}

static void prepare_process(void)
{
	umask(S_IRWXG | S_IRWXO);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	shca_server_hold_signals();
	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_FSIZE);
	raise_limit(RLIMIT_AS);
	raise_limit(RLIMIT_DATA);
	raise_limit(RLIMIT_CPU);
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

static int listen_and_serve(struct shca_engine *engine, const struct shca_directory *directory)
{
	int listener = shca_directory_listen(directory);
	int err = listener < 0 ? listener : shca_server_run(engine, listener, FIRST_CONNECTION);

	shca_sys_close(listener);
	return err;
}

static int set_receive_contexts(struct shca_fabric *fabric, char **words)
{
	u32 contexts[SHCA_DATA_LANES], count = 0;

	for (; count < SHCA_DATA_LANES && words[count]; count++)
		contexts[count] = strtoul(words[count], NULL, 10);
	return count ? shca_turns_set_contexts(&fabric->turns, contexts, count) : 0;
}

/* "foreground" has the arguments after that word, and is NULL for a daemon on demand. */
static int serve(const struct shca_directory *directory, const struct shca_identity *identity,
		 char **foreground)
{
	struct event_base *base = create_base();
	struct shca_engine engine;
	int err;

	if (!base)
		return -ENOMEM;
	err = shca_engine_init(&engine, base, identity, directory);
	if (!err) {
		engine.foreground = foreground;
		err = foreground ? set_receive_contexts(engine.fabric, foreground) : 0;
		err = err ?: listen_and_serve(&engine, directory);
		shca_engine_uninit(&engine);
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
	int err = disown_starter();
	const char *why = strerror(-err);

	if (!err)
		err = claim_and_serve(fabric, identity, NULL, &why);
	/* A hang-up would say as much as -EPIPE, but a child of the starter may hold this end too.
	 */
	if (err)
		shca_client_refuse(FIRST_CONNECTION, err == -EEXIST ? -EPIPE : err, why);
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
