// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A supervised command, as its fabric's daemon knows it. */
#include "tools/run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/command.h"
#include "tools/options.h"
#include "tools/report.h"

int shca_hold_daemon(const char *fabric, const char *link_layer,
		     const struct shca_identity *identity)
{
	const struct shca_spawn spawn = { fabric, link_layer, shca_find_own_program,
					  shca_inherited_standby(), identity };
	struct shca_hello answer;
	const char *why;
	int connection = shca_connect_or_spawn(&spawn, &answer, &why);

	if (connection < 0)
		shca_die("cannot use the fabric %s: %s", spawn.fabric, why);
	return connection;
}

void shca_job_begin(struct shca_job *job)
{
	json_int_t parent = shca_inherited_job();
	int lifeline[2];
	char *number;

	/* It joins no node, since the command may go into other namespaces first. */
	job->connection =
		shca_hold_daemon(getenv(SHCA_ENV_FABRIC),
				 getenv(shca_properties[SHCA_PROPERTY_LINK_LAYER].variable), NULL);
	job->number = (uint32_t)shca_random_token() | 1;
	number = shca_format("%u", job->number);
	if (pipe2(lifeline, O_CLOEXEC) || setenv(SHCA_ENV_JOB, number, 1))
		shca_die("cannot supervise the command: %s", strerror(errno));
	free(number);
	json_decref(shca_control_ask(
		job->connection, "begin-job",
		json_pack("{sI sI}", "job", (json_int_t)job->number, "parent", parent),
		lifeline[0]));
	/* The other end closes when we exit. */
	close(lifeline[0]);
}

static json_t *ask_about(const struct shca_job *job)
{
	return shca_control_ask(job->connection, "job",
				json_pack("{sI}", "job", (json_int_t)job->number), -1);
}

long long shca_job_messages(const struct shca_job *job)
{
	json_t *answer = ask_about(job);
	long long messages = answer ? shca_member_number(answer, "messages") : -1;

	json_decref(answer);
	return messages;
}

static bool has(const json_t *list, const json_t *value)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (json_equal(json_array_get(list, i), value))
			return true;
	return false;
}

void shca_job_report(const struct shca_job *job, FILE *out)
{
	json_t *answer = ask_about(job), *own = json_object_get(answer, "contexts"), *context;
	json_t *status = shca_control_ask(job->connection, "status", NULL, -1);
	size_t i;

	if (!status)
		fputs("the fabric's daemon has died\n", out);
	else if (!json_array_size(own))
		fputs("none of its processes has the device open\n", out);
	json_array_foreach(json_object_get(status, "contexts"), i, context)
		if (has(own, json_object_get(context, "id")))
			shca_report_queues(out, context);
	shca_report_errors(out, status);
	json_decref(status);
	json_decref(answer);
}
