// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A run collects findings in a file, one on each line. The command may change its user, so the
 * file is open to all who know its name, in a directory that others cannot list. The variable has
 * the files of nested runs too, between colons, so that each run sees all that is below it.
 */
#include "tools/findings/findings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/command.h"
#include "util/user/log.h"

static void remove_files(const struct shca_collection *collection)
{
	if (collection->findings_path)
		unlink(collection->findings_path);
	if (collection->suppressions_path)
		unlink(collection->suppressions_path);
	rmdir(collection->directory);
}

static __attribute__((noreturn)) void fail(const struct shca_collection *collection)
{
	int err = errno;

	remove_files(collection);
	shca_die("cannot collect findings in %s: %s", collection->directory, strerror(err));
}

/* /tmp comes first, because a TMPDIR is often closed to other users. */
static void make_directory(struct shca_collection *collection)
{
	const char *parent = getenv("TMPDIR");

	if (!eaccess("/tmp", W_OK | X_OK) || !parent || *parent != '/' || strchr(parent, ':'))
		parent = "/tmp";
	collection->directory = shca_format("%s/softhca-findings-XXXXXX", parent);
	if (!mkdtemp(collection->directory))
		shca_die("cannot collect findings in %s: %s", parent, strerror(errno));
	if (chmod(collection->directory, 0711))
		fail(collection);
}

static FILE *make_file(struct shca_collection *collection, char **path, mode_t mode)
{
	FILE *file;
	int fd;

	*path = shca_format("%s/XXXXXX", collection->directory);
	fd = mkostemp(*path, O_CLOEXEC);
	file = fd < 0 || fchmod(fd, mode) ? NULL : fdopen(fd, "r+");
	if (!file)
		fail(collection);
	return file;
}

/* It outlives us, and our process group, if we are killed. */
static void start_sweeper(struct shca_collection *collection)
{
	sigset_t all, original;
	int ends[2];
	char none;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &original);
	collection->sweeper = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (collection->sweeper < 0)
		fail(collection);
	if (!collection->sweeper) {
		prctl(PR_SET_NAME, SHCA_SWEEPER);
		dup2(ends[0], STDIN_FILENO);
		closefrom(STDIN_FILENO + 1);
		while (read(STDIN_FILENO, &none, 1) < 0 && errno == EINTR)
			continue;
		remove_files(collection);
		_exit(EXIT_SUCCESS);
	}
	setpgid(collection->sweeper, 0);
	sigprocmask(SIG_SETMASK, &original, NULL);
	close(ends[0]);
	collection->lifeline = ends[1];
}

void shca_collection_begin(struct shca_collection *collection, const char *suppressions)
{
	const char *outer = getenv(SHCA_ENV_FINDINGS) ?: "";
	char *paths;

	*collection = (struct shca_collection){};
	make_directory(collection);
	collection->findings = make_file(collection, &collection->findings_path, 0622);
	paths = shca_format("%s%s%s", collection->findings_path, *outer ? ":" : "", outer);
	if (setenv(SHCA_ENV_FINDINGS, paths, 1))
		fail(collection);
	free(paths);
	/* The original may be a pipe, or out of the command's reach. */
	if (suppressions) {
		FILE *copy = make_file(collection, &collection->suppressions_path, 0644);

		if (fputs(suppressions, copy) < 0 || fclose(copy) ||
		    setenv(SHCA_ENV_SUPPRESSIONS, collection->suppressions_path, 1))
			fail(collection);
	}
	start_sweeper(collection);
}

/* Programs that share a source file repeat its mistakes at other addresses. */
static json_t *place_of(const json_t *frame)
{
	bool has_line = shca_member_number(frame, "line");

	return json_pack("[sI]", shca_member_text(frame, has_line ? "file" : "object"),
			 (json_int_t)shca_member_number(frame, has_line ? "line" : "offset"));
}

/* Returns a new string that a finding shares with its repeats, whose texts have other numbers. */
static char *key_of(const json_t *finding)
{
	json_t *parts = json_pack("[s]", shca_member_text(finding, "kind")), *stack, *frame;
	size_t i, j;
	char *key;

	json_array_foreach(json_object_get(finding, "stacks"), i, stack)
		json_array_foreach(json_object_get(stack, "frames"), j, frame)
			json_array_append_new(parts, place_of(frame));
	if (json_array_size(parts) == 1)
		json_array_append(parts, json_object_get(finding, "text"));
	key = json_dumps(parts, JSON_COMPACT);
	if (!key)
		shca_die("out of memory");
	json_decref(parts);
	return key;
}

static void fold(json_t *findings, json_t *by_key, json_t *finding)
{
	char *key = key_of(finding);

	if (!json_object_get(by_key, key)) {
		json_object_set_new(finding, "processes", json_array());
		json_object_set(by_key, key, finding);
		json_array_append(findings, finding);
	}
	json_array_append_new(json_object_get(json_object_get(by_key, key), "processes"),
			      json_pack("{ss sI}", "program", shca_member_text(finding, "program"),
					"pid", (json_int_t)shca_member_number(finding, "pid")));
	free(key);
}

static json_t *read_findings(FILE *file, bool *whole)
{
	json_t *findings = json_array(), *by_key = json_object();
	char *line = NULL;
	size_t size = 0;

	*whole = true;
	while (getline(&line, &size, file) > 0) {
		json_t *finding = json_loads(line, 0, NULL);

		if (shca_kind_named(shca_member_text(finding, "kind")))
			fold(findings, by_key, finding);
		else
			*whole = false;
		json_decref(finding);
	}
	*whole &= !ferror(file);
	free(line);
	json_decref(by_key);
	return findings;
}

json_t *shca_collection_end(struct shca_collection *collection, bool *whole)
{
	json_t *findings;

	/* The sweeper may have been killed. From here on, a straggler is told that it is late. */
	remove_files(collection);
	close(collection->lifeline);
	waitpid(collection->sweeper, NULL, 0);
	findings = read_findings(collection->findings, whole);
	fclose(collection->findings);
	free(collection->suppressions_path);
	free(collection->findings_path);
	free(collection->directory);
	return findings;
}

/* One write, so that the lines of several processes do not mix. */
static int append(const char *path, const char *line)
{
	int file = shca_log_open(path), err = 0;
	ssize_t written;

	if (file < 0)
		return file;
	written = write(file, line, strlen(line));
	if (written != (ssize_t)strlen(line))
		err = written < 0 ? -errno : -ENOSPC;
	close(file);
	return err;
}

char *shca_collection_add(const json_t *finding)
{
	char *paths = strdupa(getenv(SHCA_ENV_FINDINGS) ?: ""), *path, *line, *why = NULL;
	char *text = json_dumps(finding, JSON_COMPACT);

	if (!text)
		shca_die("out of memory");
	line = shca_format("%s\n", text);
	while ((path = strsep(&paths, ":"))) {
		int err = *path ? append(path, line) : 0;

		if (err && !why)
			why = shca_format("softhca run will not count this finding: %s: %s", path,
					  strerror(-err));
	}
	free(line);
	free(text);
	return why;
}
