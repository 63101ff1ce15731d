// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Explains refused commands and error events. The daemon prints these lines itself. */
#include <arpa/inet.h>

#include "drivers/hosted/daemon/cm/internal.h"
#include "drivers/hosted/daemon/core/daemon.h"
#include "transport/explain/checks.h"

#define SILENT_ADMINISTRATOR "the subnet administrator does not answer"

/* Of the command that is running. */
static char reason[SHCA_REASON_SIZE + sizeof(struct shca_cm_name)];

struct shca_cm_name shca_cm_host_name(const union shca_sockaddr *addr)
{
	struct in6_addr host = shca_sockaddr_host(addr);
	bool is_ipv4 = addr->family == AF_INET;
	struct shca_cm_name name;

	inet_ntop(is_ipv4 ? AF_INET : AF_INET6, is_ipv4 ? (const void *)&addr->in.sin_addr : &host,
		  name.text, sizeof(name.text));
	return name;
}

struct shca_cm_name shca_cm_name(const union shca_sockaddr *addr)
{
	struct shca_cm_name name;

	snprintf(name.text, sizeof(name.text), addr->family == AF_INET ? "%.*s:%u" : "[%.*s]:%u",
		 INET6_ADDRSTRLEN - 1, shca_cm_host_name(addr).text, shca_sockaddr_port(addr));
	return name;
}

int shca_cm_fail(int err, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	return err;
}

int shca_cm_out_of_turn(const struct shca_cm_id *id, const char *need)
{
	static const char *const states[] = {
		[SHCA_CM_IDLE] = "is new",
		[SHCA_CM_BOUND] = "is bound",
		[SHCA_CM_LISTENING] = "is listening",
		[SHCA_CM_ADDR_QUERY] = "is still resolving its address",
		[SHCA_CM_ADDR_RESOLVED] = "has resolved its address",
		[SHCA_CM_ROUTE_RESOLVED] = "has resolved its route",
		[SHCA_CM_REQ_SENT] = "has sent its request",
		[SHCA_CM_REQ_RECEIVED] = "has a request to accept or reject",
		[SHCA_CM_REP_SENT] = "has accepted",
		[SHCA_CM_REP_RECEIVED] = "has had its reply",
		[SHCA_CM_ESTABLISHED] = "is connected",
		[SHCA_CM_DREQ_SENT] = "is disconnecting",
		[SHCA_CM_DREQ_RECEIVED] = "was disconnected by its peer",
		[SHCA_CM_TIMEWAIT] = "is disconnected",
		[SHCA_CM_FINISHED] = "has finished, or was rejected",
	};

	return shca_cm_fail(-EINVAL, "the id %s, and must %s", states[id->state], need);
}

static const char *call_name(u32 command)
{
#define CALL(command, name) [RDMA_USER_CM_CMD_##command] = "rdma_" #name
	static const char *const names[] = {
		CALL(CREATE_ID, create_id),
		CALL(DESTROY_ID, destroy_id),
		CALL(BIND_IP, bind_addr),
		CALL(BIND, bind_addr),
		CALL(RESOLVE_IP, resolve_addr),
		CALL(RESOLVE_ADDR, resolve_addr),
		CALL(RESOLVE_ROUTE, resolve_route),
		CALL(CONNECT, connect),
		CALL(LISTEN, listen),
		CALL(ACCEPT, accept),
		CALL(REJECT, reject),
		CALL(DISCONNECT, disconnect),
		CALL(INIT_QP_ATTR, init_qp_attr),
		CALL(GET_EVENT, get_cm_event),
		CALL(SET_OPTION, set_option),
		CALL(NOTIFY, notify),
		CALL(JOIN_IP_MCAST, join_multicast),
		CALL(JOIN_MCAST, join_multicast),
		CALL(LEAVE_MCAST, leave_multicast),
		CALL(MIGRATE_ID, migrate_id),
	};

	return command < ARRAY_SIZE(names) && names[command] ? names[command] :
							       "a command of rdma_cm";
}

static const char *general_reason(int err)
{
	switch (err) {
	case -ENOMEM:
		return "the process has all the ids, groups or unread events that it may, or memory has run out";
	case -ENOSYS:
		return "softhca does not have that command or option";
	case -ENOENT:
		return "the id or the group does not exist";
	default:
		return "the command is malformed, or its id belongs to another channel";
	}
}

void shca_cm_explain_begin(void)
{
	reason[0] = '\0';
}

void shca_cm_explain_refusal(const struct shca_cm_session *session, u32 command, int err)
{
	struct shca_log_entry entry = { .qpn = SHCA_NO_QPN, .count = 1 };
	struct shca_text text = SHCA_TEXT(entry.text);

	shca_text_add_failure(&text, call_name(command), -err);
	shca_text_add(&text, ": %s", *reason ? reason : general_reason(err));
	shca_caller_explain(session->caller, &entry);
}

static const char *why_rejected(int status)
{
	if (status == SHCA_CM_REJ_INVALID_SERVICE_ID)
		return "nobody listens on that port";
	if (status == SHCA_CM_REJ_TIMEOUT)
		return "the peer gave up its request";
	if (status == SHCA_CM_REJ_STALE_CONNECTION)
		return "the peer still had an earlier connection with this QP number, which it now ends";
	if (status == SHCA_CM_REJ_INVALID_MTU)
		return "the path's MTU is larger than that of the peer's port";
	return "the peer rejected it, destroyed its id or has ended, or listens on another address or for another type of QP";
}

static const char *why_unreachable(const struct shca_cm_id *id, int status)
{
	if (status == SHCA_CM_SIDR_UNSUPPORTED)
		return why_rejected(SHCA_CM_REJ_INVALID_SERVICE_ID);
	if (status > 0)
		return why_rejected(SHCA_CM_REJ_CONSUMER);
	if (id->why_dropped)
		return id->why_dropped;
	if (shca_cm_is_remote(&id->path))
		return "no answer came in time: the host is down, nothing there has UDP port 4791, a firewall is in the way, or the backlog is full";
	return "the peer did not answer in time, or its backlog is full";
}

static const char *why_unresolved(int status)
{
	return status == -ETIMEDOUT ? "no node of the fabric has that address" :
				      "no address of this node leads there";
}

static bool is_administered(const struct shca_cm_id *id)
{
	return id->adapter && shca_sa_serves(id->adapter);
}

static const char *why_no_path(const struct shca_cm_id *id, int status)
{
	if (!is_administered(id))
		return "no adapter has its GID and P_Key";
	return status == -ETIMEDOUT ?
		       SILENT_ADMINISTRATOR :
		       "the subnet administrator has no path: do the ports share a partition, with a full member?";
}

static const char *why_no_group(const struct shca_cm_id *id, int status)
{
	if (status == -ENETRESET)
		return "the subnet manager no longer has the port in the group: leave, and join again";
	if (status == -ETIMEDOUT)
		return SILENT_ADMINISTRATOR;
	if (status == -ENOMEM)
		return "the fabric has no multicast LID left";
	return is_administered(id) ?
		       "the subnet administrator refuses the address, the Q_Key or the partition" :
		       "the address is not a group's, or the group has another Q_Key";
}

static void explain_event(const struct shca_cm_id *id, const char *event, int status,
			  const char *why)
{
	struct shca_log_entry entry = { .qpn = SHCA_NO_QPN, .count = 1 };

	if (status < 0 && !shca_cm_is_linked(id))
		why = "a link on the way is down or cut";
	snprintf(entry.text, sizeof(entry.text), "RDMA_CM_EVENT_%s for %s, with status %d: %s",
		 event, shca_cm_name(&id->destination).text, status,
		 id->injected ? "a fault was injected" : why);
	shca_caller_explain(id->session->caller, &entry);
}

void shca_cm_explain_event(const struct shca_cm_id *id, enum shca_cm_event_type type, int status)
{
	if (type == SHCA_CM_EVENT_ADDR_ERROR)
		explain_event(id, "ADDR_ERROR", status, why_unresolved(status));
	else if (type == SHCA_CM_EVENT_ROUTE_ERROR)
		explain_event(id, "ROUTE_ERROR", status, why_no_path(id, status));
	else if (type == SHCA_CM_EVENT_CONNECT_ERROR)
		explain_event(id, "CONNECT_ERROR", status, "the reply could not be used");
	else if (type == SHCA_CM_EVENT_UNREACHABLE)
		explain_event(id, "UNREACHABLE", status, why_unreachable(id, status));
	else if (type == SHCA_CM_EVENT_REJECTED)
		explain_event(id, "REJECTED", status, why_rejected(status));
	else if (type == SHCA_CM_EVENT_MULTICAST_ERROR)
		explain_event(id, "MULTICAST_ERROR", status, why_no_group(id, status));
}
