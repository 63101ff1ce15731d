// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connections, and the requests that come over them. The daemon never waits for one. */
#include "drivers/hosted/daemon/server/server.h"

#include <sys/socket.h>

#include "drivers/hosted/daemon/cm/cm.h"
#include "drivers/hosted/daemon/control/control.h"
#include "drivers/hosted/daemon/inject/inject.h"
#include "drivers/hosted/daemon/mad/umad.h"
#include "drivers/hosted/daemon/uverbs/uverbs.h"
#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/message.h"
#include "drivers/hosted/ipc/sys.h"

struct client {
	struct shca_clients *clients;
	struct list_head in_list;
	int connection;
	struct event *readable;
	/*
	 * The death of its process, whose children may hold the connection. NULL until it matters.
	 */
	struct event *death;
	struct shca_caller caller;
	bool greeted;
	/* The other user than the fabric's that a request has come from, or 0. */
	uid_t foreign_uid;
	/* The one that it has joined, or NULL. */
	struct shca_node *node;
	struct shca_ufile *ufile;
	struct shca_cm_session *cm_session;
	struct shca_umad_session *umad_session;
};

_Static_assert(sizeof(((struct shca_hello *)0)->text) == SHCA_WHY_SIZE, "it carries a reason");

static void destroy_client(struct client *client);

/*
 * Members that have hung up may not have had their turn yet. This ends them, up to the first that
 * is alive: in one node or, for NULL, in the fabric. Returns whether it found that one.
 */
static bool is_in_use(struct shca_clients *clients, const struct shca_node *node)
{
	struct client *client, *later;

	list_for_each_entry_safe(client, later, &clients->list, in_list) {
		if (!client->node || (node && client->node != node))
			continue;
		if (shca_sys_poll(client->connection, POLLRDHUP, 0) <= 0)
			return true;
		destroy_client(client);
	}
	return false;
}

static int join(struct client *client, const struct shca_identity *wanted, int namespace_fd,
		struct shca_hello *answer)
{
	struct shca_daemon *daemon = client->clients->daemon;
	struct shca_node *node;

	if (client->node || !shca_identity_is_valid(wanted))
		return shca_refuse(answer->text, -EINVAL, "the greeting is malformed");
	if (!daemon->foreground && strcmp(wanted->link_layer, daemon->identity.link_layer) != 0 &&
	    !is_in_use(client->clients, NULL)) {
		/* The client starts another daemon, as it would a moment later. */
		event_base_loopbreak(daemon->base);
		return -EPIPE;
	}
	/* A node whose programs have ended gives up its shape and its addresses. */
	shca_for_each_node(node, daemon)
		if (node->members && (!strcmp(node->name, wanted->node) ||
				      (wanted->address_count && node->identity.address_count)))
			is_in_use(client->clients, node);
	return shca_node_join(daemon, wanted, namespace_fd, &client->node, answer->text);
}

/* A connection that has named no node joins the default one, if that is in use. */
static struct shca_node *own_node(struct client *client)
{
	struct shca_daemon *daemon = client->clients->daemon;
	const struct shca_node *node =
		client->node ? NULL : shca_node_find(daemon, SHCA_DEFAULT_NODE);
	char why[SHCA_WHY_SIZE];

	if (node)
		shca_node_join(daemon, &node->identity, -1, &client->node, why);
	return client->node;
}

static int serve_hello(struct client *client, struct shca_call *call)
{
	const struct shca_hello *hello = shca_call_take(call, sizeof(*hello));
	const struct shca_identity *wanted = shca_call_take(call, sizeof(*wanted));
	struct shca_hello *answer = shca_call_append(call, sizeof(*answer));
	bool same_version = hello && !strncmp(hello->text, SHCA_PROTOCOL, sizeof(hello->text));
	int err = same_version ? 0 : -EPROTO;

	snprintf(answer->text, sizeof(answer->text), "%s",
		 same_version ? SHCA_PROTOCOL :
				"its daemon is of another version, " SHCA_PROTOCOL
				"; end the programs that use it, or choose another fabric");
	if (!err && wanted)
		err = join(client, wanted, call->request_fd, answer);
	if (err && err != -EPIPE)
		shca_daemon_log("refused process %d: %s", client->caller.pid, answer->text);
	client->greeted = !err;
	return err;
}

static int serve_log_fd(struct client *client, struct shca_call *call)
{
	const u32 *is_log = shca_call_take(call, sizeof(*is_log));

	if (!is_log || client->caller.log_fd || call->request_fd < 0)
		return -EINVAL;
	client->caller.log_fd = shca_log_fd_get(call->request_fd, *is_log);
	call->request_fd = -1;
	return client->caller.log_fd ? 0 : -ENOMEM;
}

static struct shca_hca *find_device(struct shca_node *node, u32 uverbs_index)
{
	struct shca_hca *hca;

	shca_for_each_hca(hca, node)
		if (hca->sysfs.index == uverbs_index)
			return hca;
	return NULL;
}

static int serve_scenario(struct client *client, struct shca_call *call)
{
	const struct shca_scenario *scenario = shca_call_take(call, sizeof(*scenario));

	if (!scenario || client->ufile)
		return -EINVAL;
	client->caller.scenario = *scenario;
	if (!call->request_size)
		return 0;
	return shca_faults_inherit(client->clients->daemon->faults, client->caller.pid,
				   scenario->space, call->request, call->request_size);
}

static void on_death(evutil_socket_t pidfd, short what, void *client)
{
	destroy_client(client);
}

/* Where the kernel has no pidfds, there is only the hang-up. */
static int watch_process(struct client *client)
{
	int pidfd;

	if (client->death)
		return 0;
	pidfd = shca_fabric_watch_peer(client->connection);
	if (pidfd == -ESRCH)
		return pidfd;
	if (pidfd < 0)
		return pidfd == -EMFILE || pidfd == -ENFILE ? -ENFILE : 0;
	client->death = event_new(client->clients->daemon->base, pidfd, EV_READ, on_death, client);
	if (client->death && !event_add(client->death, NULL))
		return 0;
	if (client->death)
		event_free(client->death);
	client->death = NULL;
	close(pidfd);
	return -ENOMEM;
}

static int serve_open(struct client *client, struct shca_call *call)
{
	const struct shca_open *req = shca_call_take(call, sizeof(*req));
	struct shca_hca *hca;

	if (call->request_fd == -EMFILE)
		return -ENFILE;
	if (!req || client->ufile || call->request_fd < 0)
		return -EINVAL;
	hca = own_node(client) ? find_device(client->node, req->device) : NULL;
	if (!hca)
		return -ENOENT;
	client->ufile = shca_ufile_create(hca, &client->caller, req, call->request_fd);
	if (!client->ufile)
		return -ENOMEM;
	call->request_fd = -1;
	if (client->foreign_uid)
		shca_ufile_isolate(client->ufile, client->foreign_uid);
	call->reply_fd = shca_ufile_lend_segment_file(client->ufile);
	shca_daemon_log("process %d opened the device", client->caller.pid);
	return 0;
}

static int serve_close(struct client *client)
{
	static const struct shca_close_req req;
	struct shca_context *context = client->ufile->context;
	int err = context ? shca_method_close(context, &req) : 0;

	if (err)
		return err;
	shca_ufile_destroy(client->ufile);
	client->ufile = NULL;
	shca_daemon_log("process %d closed the device", client->caller.pid);
	return 0;
}

static int serve(struct client *client, u32 request, struct shca_call *call)
{
	static int (*const for_context[SHCA_REQUESTS])(struct shca_call * call) = {
		[SHCA_REQ_METHOD] = shca_serve_method,
		[SHCA_REQ_NOTIFY] = shca_serve_method,
		[SHCA_REQ_MMAP] = shca_serve_mmap,
		[SHCA_REQ_CLOSE_CHANNEL] = shca_serve_close_channel,
		[SHCA_REQ_GET_WAKER] = shca_serve_get_waker,
		[SHCA_REQ_GET_MEMORY] = shca_serve_get_memory,
		[SHCA_REQ_SUSPEND] = shca_serve_suspend,
		[SHCA_REQ_MOVED] = shca_serve_moved,
		[SHCA_REQ_RESUME] = shca_serve_resume,
		[SHCA_REQ_SHARE] = shca_serve_share,
	};

	if (request == SHCA_REQ_HELLO)
		return serve_hello(client, call);
	if (!client->greeted || request >= SHCA_REQUESTS)
		return -EPROTO;
	if (request == SHCA_REQ_OPEN || request == SHCA_REQ_CM_OPEN ||
	    request == SHCA_REQ_UMAD_OPEN) {
		int err = watch_process(client);

		if (err)
			return err;
	}

	switch (request) {
	case SHCA_REQ_CONTROL:
		return shca_control_serve(client->clients->daemon, call);
	case SHCA_REQ_LOG_FD:
		return serve_log_fd(client, call);
	case SHCA_REQ_COUNTERS:
		return own_node(client) ? shca_counters_refresh(client->node) : -ENOENT;
	case SHCA_REQ_SCENARIO:
		return serve_scenario(client, call);
	case SHCA_REQ_OPEN:
		return serve_open(client, call);
	case SHCA_REQ_CLOSE:
		return client->ufile ? serve_close(client) : -EINVAL;
	case SHCA_REQ_COMMAND:
		return client->ufile ? shca_uverbs_serve(call) : -EINVAL;
	case SHCA_REQ_CM_OPEN:
	case SHCA_REQ_CM_CLOSE:
	case SHCA_REQ_CM_COMMAND:
		if (!own_node(client))
			return -ENOENT;
		return shca_cm_serve(client->node, &client->cm_session, request, call);
	case SHCA_REQ_UMAD_OPEN ... SHCA_REQ_UMAD_READ:
		if (!own_node(client))
			return -ENOENT;
		return shca_umad_serve(client->node, &client->umad_session, request, call);
	default:
		return client->ufile && client->ufile->context ? for_context[request](call) :
								 -EINVAL;
	}
}

/* A process has one request outstanding, so its reply has room unless the process misbehaves. */
static int reply(struct client *client, u32 request, int result, const struct shca_call *call)
{
	bool has_body = !result || request == SHCA_REQ_HELLO;
	const struct shca_message message = {
		.code = result,
		.parts = { { call->reply, has_body ? call->reply_size : 0 } },
		.fd = has_body ? call->reply_fd : -1,
	};

	return request == SHCA_REQ_NOTIFY ? 0 : shca_message_send(client->connection, &message);
}

/* The device model has one error for whatever its backend could not supply. */
static int serve_naming_shortages(struct client *client, u32 request, struct shca_call *call)
{
	int err;

	errno = call->request_fd == -EMFILE ? EMFILE : 0;
	err = serve(client, request, call);
	return err == -ENOMEM && (errno == EMFILE || errno == ENFILE) ? -ENFILE : err;
}

/*
 * A connection outlasts a change of user, and children inherit it. The first greeting may be older
 * than SO_PASSCRED, but its user was checked with the connection. The kernel gives the real user
 * id, and a process whose real one is root's has given up nothing.
 */
static int check_sender(struct client *client, u32 request, const struct ucred *sender)
{
	bool is_foreign = sender->uid != client->clients->uid && sender->uid != 0;

	if (!client->greeted)
		return 0;
	if (request == SHCA_REQ_CONTROL)
		return is_foreign ? -EACCES : 0;
	if (sender->pid != client->caller.pid)
		return -EACCES;
	if (is_foreign && !client->foreign_uid) {
		client->foreign_uid = sender->uid;
		if (client->ufile)
			shca_ufile_isolate(client->ufile, client->foreign_uid);
	}
	return 0;
}

static int serve_one(struct client *client)
{
	static u64 request_buffer[SHCA_MAX_REQUEST / sizeof(u64)];
	static struct shca_extent reply_buffer[SHCA_MAX_EXTENTS];
	struct shca_message message = { .parts = { { request_buffer, sizeof(request_buffer) } } };
	struct ucred sender = { .pid = -1, .uid = -1 };
	ssize_t size = shca_message_receive_from(client->connection, &message, &sender);
	struct shca_call call = {
		.ufile = client->ufile,
		.caller = &client->caller,
		.request = request_buffer,
		.request_size = size,
		.request_fd = message.fd,
		.reply = reply_buffer,
		.reply_fd = -1,
	};
	int err;

	if (size < 0)
		return size == -EAGAIN ? 0 : (int)size;
	err = check_sender(client, message.code, &sender) ?:
		      serve_naming_shortages(client, message.code, &call);
	/* Before the reply, so that a command's effects are there when it returns. */
	shca_daemon_run(client->clients->daemon);
	err = reply(client, message.code, err, &call);
	shca_sys_close(call.request_fd);
	if (call.gives_fd)
		shca_sys_close(call.reply_fd);
	return err;
}

static void destroy_client(struct client *client)
{
	struct shca_clients *clients = client->clients;

	if (client->ufile) {
		shca_ufile_destroy(client->ufile);
		shca_daemon_run(clients->daemon);
		shca_daemon_log("process %d left without closing the device", client->caller.pid);
	}
	shca_cm_session_end(client->cm_session);
	shca_umad_session_end(client->umad_session);
	if (client->node)
		shca_node_leave(client->node);
	shca_log_fd_put(client->caller.log_fd);
	if (client->death) {
		int pidfd = event_get_fd(client->death);

		event_free(client->death);
		close(pidfd);
	}
	event_free(client->readable);
	close(client->connection);
	list_del_init(&client->in_list);
	shca_free(client);
	if (list_empty(&clients->list))
		clients->on_empty(clients);
}

/* One request at a time, so that no client starves the others. */
static void on_readable(evutil_socket_t fd, short what, void *client)
{
	if (serve_one(client))
		destroy_client(client);
}

int shca_client_create(struct shca_clients *clients, int connection, pid_t pid)
{
	struct client *client = shca_zalloc(sizeof(*client));

	if (!client)
		return -ENOMEM;
	*client =
		(struct client){ .clients = clients, .connection = connection, .caller.pid = pid };
	if (setsockopt(connection, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)))
		goto free_client;
	client->readable = event_new(clients->daemon->base, connection, EV_READ | EV_PERSIST,
				     on_readable, client);
	if (!client->readable)
		goto free_client;
	if (event_add(client->readable, NULL))
		goto free_event;
	list_add_tail(&client->in_list, &clients->list);
	return 0;

free_event:
	event_free(client->readable);
free_client:
	shca_free(client);
	return -ENOMEM;
}

static void send_refusal(int connection, int err, const char *why)
{
	struct shca_hello answer = {};
	const struct shca_message message = shca_message_of(err, &answer, sizeof(answer));

	snprintf(answer.text, sizeof(answer.text), "%s", why);
	shca_message_send(connection, &message);
}

void shca_client_refuse(int connection, int err, const char *why)
{
	shca_daemon_log("refused a process: %s", why);
	send_refusal(connection, err, why);
	shca_sys_close(connection);
}

void shca_clients_init(struct shca_clients *clients, struct shca_daemon *daemon,
		       void (*on_empty)(struct shca_clients *clients))
{
	*clients =
		(struct shca_clients){ .daemon = daemon, .uid = geteuid(), .on_empty = on_empty };
	INIT_LIST_HEAD(&clients->list);
}

void shca_clients_uninit(struct shca_clients *clients)
{
	struct client *client, *later;

	list_for_each_entry_safe(client, later, &clients->list, in_list) {
		/* The daemon's starter would take silence for a failure to start. */
		if (!client->greeted)
			send_refusal(client->connection, -EPIPE, "its daemon is leaving");
		destroy_client(client);
	}
}
