// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/doctor/doctor.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "drivers/hosted/ipc/identity.h"
#include "providers/softhca/rdma-core/release.h"
#include "tools/command.h"

#define OLDEST_LINUX "5.14"
#define TEXT(number) #number
#define RELEASE(number) "v" TEXT(number)
#define SUPPORTED "rdma-core " RELEASE(SHCA_FIRST_RELEASE) " to " RELEASE(SHCA_LAST_RELEASE)

struct examination {
	json_t *findings;
	char *command, *libraries;
	bool has_verbs;
	/* What the probe printed under each driver, or NULL if it does not work. */
	json_t *hosted, *module;
};

/* A path need not be UTF-8, and a diagnosis must not fail for that. */
static json_t *lenient_text(char *text)
{
	json_t *string = json_string(text);

	for (char *c = text; !string && *c; c++)
		if (*c & 0x80)
			*c = '?';
	return string ? string : json_string(text);
}

static __attribute__((format(printf, 5, 6))) void report(struct examination *exam,
							 const char *subject, const char *state,
							 char *advice, const char *format, ...)
{
	va_list args;
	char *detail;

	va_start(args, format);
	if (vasprintf(&detail, format, args) < 0)
		shca_die("out of memory");
	va_end(args);
	json_object_set_new(exam->findings, subject,
			    json_pack("{ss so so}", "state", state, "detail", lenient_text(detail),
				      "advice", advice ? lenient_text(advice) : json_null()));
	free(detail);
}

static void check_libibverbs(struct examination *exam)
{
	void *handle = dlopen(SHCA_LIBIBVERBS, RTLD_NOW);
	struct shca_release release;
	struct link_map *object;
	char number[32] = "an unknown release";

	if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &object)) {
		report(exam, "libibverbs", "missing",
		       "Install libibverbs1 (Debian, Ubuntu) or libibverbs (Fedora, RHEL).", "%s",
		       dlerror());
		return;
	}
	exam->has_verbs = shca_identify_release(object, &release) && shca_find_layout(&release);
	if (release.number)
		snprintf(number, sizeof(number), "rdma-core v%u", release.number);
	if (exam->has_verbs)
		report(exam, "libibverbs", "supported", NULL, "%s, from %s", object->l_name,
		       number);
	else
		report(exam, "libibverbs", "unsupported",
		       "Install one of " SUPPORTED ", or name its directory in LD_LIBRARY_PATH.",
		       "%s, from %s", object->l_name, number);
}

static bool check_kernel(struct examination *exam)
{
	struct utsname system;

	if (uname(&system) || strverscmp(system.release, OLDEST_LINUX) >= 0)
		return true;
	report(exam, "hosted", "broken", "Use Linux " OLDEST_LINUX " or later.",
	       "Linux %s is too old", system.release);
	return false;
}

/* Takes the dynamic linker's list of a program's libraries. Returns NULL if none is missing. */
static char *missing_libraries(char *listing)
{
	char *line, *names = NULL;

	while ((line = strsep(&listing, "\n"))) {
		char *end = strstr(line, " => not found"), *earlier = names;

		if (!end)
			continue;
		*end = '\0';
		names = shca_format("%s %s", earlier ? earlier : "", line + strspn(line, "\t"));
		free(earlier);
	}
	return names;
}

/* The daemon starts with no environment, so LD_LIBRARY_PATH does not count. */
static bool check_daemon(struct examination *exam)
{
	char *daemon = shca_find_program_path(SHCA_DAEMON);
	struct shca_trial trial;
	char *missing;
	bool passed;

	shca_trial_init(&trial, (const char *[]){ daemon, NULL },
			(char *[]){ "LD_TRACE_LOADED_OBJECTS=1", NULL });
	missing = missing_libraries(trial.output);
	passed = trial.passed && !missing;
	if (missing)
		report(exam, "hosted", "broken", "Install the packages that have these libraries.",
		       "the daemon needs%s", missing);
	else if (!passed)
		report(exam, "hosted", "broken", "Install softhca again.", "%s", trial.complaint);
	shca_trial_uninit(&trial);
	free(missing);
	free(daemon);
	return passed;
}

/* Returns the JSON that the command prints, or reports the subject as broken and returns NULL. */
static json_t *attempt(struct examination *exam, const char *const argv[], const char *subject,
		       char *advice)
{
	struct shca_trial trial;
	json_t *result = NULL;

	shca_trial_init(&trial, argv, environ);
	if (trial.passed)
		result = json_loads(trial.output, 0, NULL);
	if (!result)
		report(exam, subject, "broken", advice, "%s", trial.complaint);
	shca_trial_uninit(&trial);
	return result;
}

static const char *member(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static bool check_settings(struct examination *exam)
{
	struct shca_trial trial;
	bool passed;

	shca_trial_init(&trial, (const char *[]){ exam->command, "env", NULL }, environ);
	passed = trial.passed;
	if (!passed)
		report(exam, "hosted", "broken",
		       "Correct that, or unset the SOFTHCA_ variables and pass --private to 'softhca run'.",
		       "%s", trial.complaint);
	shca_trial_uninit(&trial);
	return passed;
}

/*
 * The settings have passed, so the port is the fabric's for the asking. No other can have it too.
 */
static void check_roce(struct examination *exam)
{
	const char *variable = shca_properties[SHCA_PROPERTY_ROCE].variable;
	const char *interface = getenv(variable);

	if (interface && *interface)
		report(exam, "roce", "ready", NULL,
		       "the fabric can listen on UDP port 4791 of %s, where it trusts every sender",
		       interface);
	unsetenv(variable);
}

static void check_hosted(struct examination *exam)
{
	const char *argv[] = { exam->command, "run",	"--private", "--",
			       exam->command, "doctor", "--probe",   NULL };

	if (!check_kernel(exam) || !check_daemon(exam) || !check_settings(exam))
		return;
	check_roce(exam);
	if (!exam->has_verbs) {
		report(exam, "hosted", "untried", NULL, "it needs libibverbs");
		return;
	}
	exam->hosted = attempt(
		exam, argv, "hosted",
		"It needs all of its files, /proc, a writable $TMPDIR or /tmp, and Unix sockets.");
	if (exam->hosted)
		report(exam, "hosted", "works", NULL, "opened %s and registered memory",
		       member(exam->hosted, "device"));
}

static void try_module(struct examination *exam)
{
	char *advice = shca_format(
		"Install softhca-provider, or write 'driver %s/" SHCA_PROVIDER
		"' in /etc/libibverbs.d/softhca.driver. You also need access to /dev/infiniband, and 'ulimit -l' above 0.",
		exam->libraries);

	exam->module = attempt(exam, (const char *[]){ exam->command, "doctor", "--probe", NULL },
			       "module", advice);
	if (exam->module)
		report(exam, "module", "works", NULL, "opened %s and registered memory",
		       member(exam->module, "device"));
	free(advice);
}

static void check_module(struct examination *exam)
{
	if (access("/sys/module/softhca", F_OK))
		report(exam, "module", "absent", NULL, "it is not loaded, and is optional");
	else if (shca_is_hosted())
		report(exam, "module", "untried", NULL, "this environment hides its adapters");
	else if (!exam->has_verbs)
		report(exam, "module", "untried", NULL, "it needs libibverbs");
	else
		try_module(exam);
}

static void name_driver(struct examination *exam)
{
	if (exam->module)
		report(exam, "driver", "module", NULL, "for programs not under 'softhca run'");
	else if (exam->hosted && shca_is_hosted())
		report(exam, "driver", "hosted", NULL, "for every program in this environment");
	else if (exam->hosted)
		report(exam, "driver", "hosted", NULL, "for programs under 'softhca run'");
	else
		report(exam, "driver", "none", NULL, "programs will find no softhca device");
}

static void describe_pinning(struct examination *exam)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		report(exam, "memory", "pinned", NULL, "with no limit");
	else
		report(exam, "memory", "pinned", NULL,
		       "up to %llu KiB a process without CAP_IPC_LOCK; 'ulimit -l' sets that",
		       (unsigned long long)limit.rlim_cur / 1024);
}

static void describe_moving(struct examination *exam)
{
	const char *reason = member(exam->hosted, "copy_reason");
	const char *mode = getenv(SHCA_ENV_MEMORY);

	if (!reason && mode && !strcmp(mode, "map"))
		report(exam, "memory", "mapped", NULL, "as " SHCA_ENV_MEMORY " asks");
	else if (!reason)
		report(exam, "memory", "mapped", NULL,
		       "while a program has one thread; then copied, unless you pass --memory map");
	else if (!strcmp(reason, "requested"))
		report(exam, "memory", "copied", NULL, "as " SHCA_ENV_MEMORY " asks");
	else if (!strcmp(reason, "resources"))
		report(exam, "memory", "copied", NULL,
		       "which is slower; mapping needs 'ulimit -f unlimited', and vm.overcommit_memory below 2");
	else
		report(exam, "memory", "copied", NULL,
		       "which is slower; docs/reference/memory.md explains the reason, '%s'",
		       reason);
}

json_t *shca_examine_machine(void)
{
	struct examination exam = { .findings = json_object(),
				    .command = shca_find_command(),
				    .libraries = shca_find_libraries() };

	check_libibverbs(&exam);
	check_hosted(&exam);
	check_module(&exam);
	name_driver(&exam);
	if (exam.module)
		describe_pinning(&exam);
	else if (exam.hosted)
		describe_moving(&exam);
	json_decref(exam.module);
	json_decref(exam.hosted);
	free(exam.libraries);
	free(exam.command);
	return exam.findings;
}
