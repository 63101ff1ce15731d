// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of a process's files, and their turns at an adapter's issm. */
#include "drivers/hosted/daemon/mad/umad.h"

#include "drivers/common/management/management.h"
#include "drivers/hosted/daemon/core/daemon.h"

#define MAX_FILES 1024

struct shca_umad_session {
	pid_t pid;
	/* By handle. */
	struct shca_table openings;
};

struct opening {
	struct shca_umad_session *session;
	u32 handle;
	/* An issm has only the adapter and the event fd of this. */
	struct shca_umad_file file;
	bool is_issm;
	/* The first of an adapter's managers has its issm, and "turn" makes that one readable. */
	struct list_head in_managers, turn;
};

static struct opening *first_manager(const struct shca_hca *hca)
{
	if (list_empty(&hca->managers))
		return NULL;
	return list_first_entry(&hca->managers, struct opening, in_managers);
}

bool shca_issm_find_holder(const struct shca_hca *hca, pid_t *pid)
{
	const struct opening *holder = first_manager(hca);

	if (holder)
		*pid = holder->session->pid;
	return holder;
}

static void grant_issm(struct opening *opening)
{
	shca_port_change_caps(opening->file.hca->adapter, SHCA_PORT_IS_SM, 0);
	shca_event_fd_enqueue(&opening->file.unread, &opening->turn);
	shca_daemon_log("process %d became a subnet manager", opening->session->pid);
}

static void leave_issm(struct opening *opening)
{
	struct shca_hca *hca = opening->file.hca;
	bool held = first_manager(hca) == opening;

	list_del_init(&opening->in_managers);
	if (!held)
		return;
	shca_port_change_caps(hca->adapter, 0, SHCA_PORT_IS_SM);
	shca_daemon_log("process %d is no longer a subnet manager", opening->session->pid);
	if (first_manager(hca))
		grant_issm(first_manager(hca));
	shca_daemon_run(hca->node->daemon);
}

static void empty(struct opening *opening)
{
	if (opening->is_issm)
		leave_issm(opening);
	else
		shca_umad_empty(&opening->file);
}

static void destroy(struct opening *opening)
{
	empty(opening);
	shca_table_remove(&opening->session->openings, opening->handle);
	shca_event_fd_uninit(&opening->file.unread);
	shca_free(opening);
}

static void on_released(evutil_socket_t fd, short what, void *opening)
{
	destroy(opening);
}

static int create(struct shca_umad_session *session, struct shca_hca *hca, bool is_issm,
		  struct shca_call *call)
{
	struct opening *opening = shca_zalloc(sizeof(*opening));
	int err;

	if (!opening)
		return -ENOMEM;
	*opening = (struct opening){ .session = session, .file.hca = hca, .is_issm = is_issm };
	INIT_LIST_HEAD(&opening->in_managers);
	err = shca_event_fd_init(&opening->file.unread, hca->node->daemon->base, on_released,
				 opening);
	if (!err &&
	    shca_table_add(&session->openings, 1, SHCA_TABLE_END, opening, &opening->handle))
		err = -ENOMEM;
	if (err) {
		destroy(opening);
		return err;
	}
	if (is_issm)
		list_add_tail(&opening->in_managers, &hca->managers);
	if (first_manager(hca) == opening)
		grant_issm(opening);
	*(u32 *)shca_call_append(call, sizeof(u32)) = opening->handle;
	call->reply_fd = opening->file.unread.outer;
	return 0;
}

static int serve_open(struct shca_node *node, struct shca_umad_session **session,
		      struct shca_call *call)
{
	const struct shca_umad_open *req = shca_call_take(call, sizeof(*req));
	struct shca_hca *hca;

	if (!req)
		return -EINVAL;
	hca = req->device < node->hca_count ? &node->hcas[req->device] : NULL;
	if (!hca || hca->adapter->port.ethernet)
		return -ENOENT;
	if (req->is_issm && !req->waits && first_manager(hca))
		return -EAGAIN;
	if (!*session)
		*session = shca_zalloc(sizeof(**session));
	if (!*session)
		return -ENOMEM;
	if ((*session)->openings.count >= MAX_FILES)
		return -EMFILE;
	(*session)->pid = call->caller->pid;
	return create(*session, hca, req->is_issm, call);
}

int shca_umad_serve(struct shca_node *node, struct shca_umad_session **session, u32 request,
		    struct shca_call *call)
{
	const struct shca_umad_call *head;
	struct opening *opening;

	if (request == SHCA_REQ_UMAD_OPEN)
		return serve_open(node, session, call);
	head = shca_call_take(call, sizeof(*head));
	opening = head && *session ? shca_table_find(&(*session)->openings, head->handle) : NULL;
	if (!opening || shca_event_fd_is_retired(&opening->file.unread))
		return -EINVAL;

	if (request == SHCA_REQ_UMAD_CLOSE) {
		empty(opening);
		shca_event_fd_retire(&opening->file.unread);
		return 0;
	}
	if (opening->is_issm)
		return request == SHCA_REQ_UMAD_IOCTL ? -ENOTTY : -EINVAL;
	if (request == SHCA_REQ_UMAD_IOCTL)
		return shca_umad_ioctl(&opening->file, head, call);
	return request == SHCA_REQ_UMAD_READ ? shca_umad_read(&opening->file, head, call) :
					       shca_umad_write(&opening->file, head, call);
}

void shca_umad_session_end(struct shca_umad_session *session)
{
	struct opening *opening;
	u32 handle;

	if (!session)
		return;
	shca_table_for_each(&session->openings, handle, opening)
		destroy(opening);
	shca_free(session);
}
