// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/context/ufile.h"

#include <unistd.h>

#include "drivers/common/verbs/inspect.h"

struct job {
	struct list_head in_daemon;
	u32 number, parent;
	struct event *hang_up;
	/* Of its contexts that have closed. */
	u64 messages;
};

static struct job *find(struct shca_daemon *daemon, u32 number)
{
	struct job *job;

	list_for_each_entry(job, &daemon->jobs, in_daemon)
		if (job->number == number)
			return job;
	return NULL;
}

/* Jobs are listed newest first, so a parent comes after its children. */
static bool includes(const struct job *job, const struct shca_ufile *ufile)
{
	u32 number = ufile->job;
	const struct job *inner;

	list_for_each_entry(inner, &ufile->daemon->jobs, in_daemon) {
		if (inner == job)
			break;
		if (inner->number == number)
			number = inner->parent;
	}
	return number == job->number;
}

static u64 messages_of(const struct shca_context *context)
{
	struct shca_traffic direct, by_driver;

	shca_context_traffic(context, &direct, &by_driver);
	return direct.messages + by_driver.messages + shca_context_received(context).messages;
}

static void destroy(struct job *job)
{
	int fd = event_get_fd(job->hang_up);

	event_free(job->hang_up);
	close(fd);
	list_del_init(&job->in_daemon);
	shca_free(job);
}

static void on_hang_up(evutil_socket_t fd, short what, void *job)
{
	destroy(job);
}

int shca_serve_begin_job(struct shca_control *control)
{
	json_int_t number, parent;
	int err = shca_control_unpack(control, "{sI sI}", "job", &number, "parent", &parent);
	struct job *job;

	if (err)
		return err;
	if (!(u32)number || control->fd < 0 || find(control->daemon, number))
		return shca_control_fail(control, "a job needs a new number and a descriptor");
	job = shca_zalloc(sizeof(*job));
	if (!job)
		return -ENOMEM;
	*job = (struct job){ .number = number, .parent = parent };
	job->hang_up = event_new(control->daemon->base, control->fd, EV_READ, on_hang_up, job);
	if (!job->hang_up || event_add(job->hang_up, NULL)) {
		if (job->hang_up)
			event_free(job->hang_up);
		shca_free(job);
		return -ENOMEM;
	}
	control->fd = -1;
	/* Adding before the first is adding at the head. */
	list_add_tail(&job->in_daemon, control->daemon->jobs.next);
	return 0;
}

int shca_serve_job(struct shca_control *control)
{
	const struct shca_ufile *ufile;
	const struct job *job;
	json_int_t number;
	json_t *contexts;
	u64 messages;
	int err = shca_control_unpack(control, "{sI}", "job", &number);

	if (err)
		return err;
	job = find(control->daemon, number);
	if (!job)
		return shca_control_fail(control, "there is no job %lld", number);
	messages = job->messages;
	contexts = json_array();
	list_for_each_entry(ufile, &control->daemon->ufiles, in_daemon) {
		if (!ufile->context || !includes(job, ufile))
			continue;
		messages += messages_of(ufile->context);
		json_array_append_new(contexts, json_integer(ufile->context->id));
	}
	json_object_set_new(control->result, "messages", json_integer((json_int_t)messages));
	json_object_set_new(control->result, "contexts", contexts);
	return 0;
}

void shca_jobs_keep_traffic(const struct shca_ufile *ufile)
{
	struct job *job;

	list_for_each_entry(job, &ufile->daemon->jobs, in_daemon)
		if (includes(job, ufile))
			job->messages += messages_of(ufile->context);
}

void shca_jobs_uninit(struct shca_daemon *daemon)
{
	while (!list_empty(&daemon->jobs))
		destroy(list_first_entry(&daemon->jobs, struct job, in_daemon));
}
