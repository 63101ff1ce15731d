// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/fault.h"

#include <ctype.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_cm.h>

#include "drivers/hosted/ipc/protocol.h"
#include "tools/command.h"
#include "transport/explain/names.h"

#define MAX_ERRNO 255
#define SEE_HELP "; see 'softhca fault --help'"

#define UVERBS(command) (1ULL << IB_USER_VERBS_CMD_##command)
#define UCM(command) (1ULL << RDMA_USER_CM_CMD_##command)
#define SENDS (1ULL << SHCA_WORK_SEND)
#define RECEIVES (1ULL << SHCA_WORK_RECEIVE)

#define VERB(verb, others, ...)                                                   \
	{                                                                         \
		.name = "ibv_" verb, .aliases = (others), .site = SHCA_SITE_VERB, \
		.commands = __VA_ARGS__                                           \
	}
#define CM(call, others, ...)                                                    \
	{                                                                        \
		.name = "rdma_" call, .aliases = (others), .site = SHCA_SITE_CM, \
		.commands = __VA_ARGS__                                          \
	}
#define WORK(word, others, mask, what)                                                \
	{                                                                             \
		word, others, SHCA_SITE_WORK, mask, SHCA_NAMES_QP, SHCA_EFFECT_##what \
	}

static const struct shca_fault_operation operations[] = {
	VERB("open_device", "", UVERBS(GET_CONTEXT)),
	VERB("query_device", "ibv_query_device_ex", UVERBS(QUERY_DEVICE)),
	VERB("query_port", "", UVERBS(QUERY_PORT)),
	VERB("alloc_pd", "", UVERBS(ALLOC_PD)),
	VERB("dealloc_pd", "", UVERBS(DEALLOC_PD)),
	VERB("reg_mr", "ibv_reg_mr_iova ibv_reg_mr_iova2", UVERBS(REG_MR)),
	VERB("rereg_mr", "", UVERBS(REREG_MR), SHCA_REPEATED),
	VERB("dereg_mr", "", UVERBS(DEREG_MR), SHCA_REPEATED),
	VERB("alloc_mw", "", UVERBS(ALLOC_MW)),
	VERB("dealloc_mw", "", UVERBS(DEALLOC_MW), SHCA_REPEATED),
	VERB("create_comp_channel", "", UVERBS(CREATE_COMP_CHANNEL)),
	VERB("create_cq", "ibv_create_cq_ex", UVERBS(CREATE_CQ)),
	VERB("resize_cq", "", UVERBS(RESIZE_CQ), SHCA_REPEATED),
	VERB("destroy_cq", "", UVERBS(DESTROY_CQ)),
	VERB("create_srq", "ibv_create_srq_ex", UVERBS(CREATE_SRQ) | UVERBS(CREATE_XSRQ)),
	VERB("modify_srq", "", UVERBS(MODIFY_SRQ)),
	VERB("query_srq", "", UVERBS(QUERY_SRQ)),
	VERB("destroy_srq", "", UVERBS(DESTROY_SRQ)),
	VERB("create_qp", "ibv_create_qp_ex rdma_create_qp", UVERBS(CREATE_QP)),
	VERB("modify_qp", "", UVERBS(MODIFY_QP), SHCA_NAMES_QP | SHCA_TAKES_STATE | SHCA_REPEATED),
	VERB("query_qp", "", UVERBS(QUERY_QP), SHCA_NAMES_QP),
	VERB("destroy_qp", "", UVERBS(DESTROY_QP), SHCA_NAMES_QP | SHCA_REPEATED),
	VERB("attach_mcast", "", UVERBS(ATTACH_MCAST), SHCA_NAMES_QP),
	VERB("detach_mcast", "", UVERBS(DETACH_MCAST), SHCA_NAMES_QP),
	VERB("create_ah", "ibv_create_ah_from_wc", UVERBS(CREATE_AH)),
	VERB("open_xrcd", "", UVERBS(OPEN_XRCD)),
	VERB("close_xrcd", "", UVERBS(CLOSE_XRCD)),
	VERB("open_qp", "", UVERBS(OPEN_QP)),

	CM("create_id", "", UCM(CREATE_ID)),
	CM("bind_addr", "bind", UCM(BIND) | UCM(BIND_IP)),
	CM("listen", "", UCM(LISTEN)),
	CM("resolve_addr", "addr address", UCM(RESOLVE_ADDR) | UCM(RESOLVE_IP),
	   .effect = SHCA_EFFECT_CM_EVENT),
	CM("resolve_route", "route", UCM(RESOLVE_ROUTE), .effect = SHCA_EFFECT_CM_EVENT),
	CM("connect", "", UCM(CONNECT), .effect = SHCA_EFFECT_CM_EVENT),
	CM("accept", "", UCM(ACCEPT)),
	CM("disconnect", "", UCM(DISCONNECT)),
	CM("join_multicast", "rdma_join_multicast_ex", UCM(JOIN_MCAST) | UCM(JOIN_IP_MCAST)),

	WORK("send", "ibv_post_send", SENDS, STATUS),
	WORK("recv", "receive ibv_post_recv ibv_post_srq_recv", RECEIVES, STATUS),
	WORK("qp", "ibv_event_qp_fatal", SENDS | RECEIVES, QP),
	WORK("cq", "ibv_event_cq_err", SENDS | RECEIVES, CQ),
	WORK("srq", "ibv_event_srq_err", SENDS | RECEIVES, SRQ),
	WORK("device", "adapter ibv_event_device_fatal", SENDS | RECEIVES, DEVICE),
};

struct constant {
	const char *name;
	int value;
	const char *aliases;
};

#define CONSTANT(constant, others)          \
	{                                   \
#constant, constant, others \
	}

static const struct constant opcodes[] = {
	CONSTANT(IBV_WR_RDMA_WRITE, "write"),
	CONSTANT(IBV_WR_RDMA_WRITE_WITH_IMM, "write_with_imm write_imm"),
	CONSTANT(IBV_WR_SEND, ""),
	CONSTANT(IBV_WR_SEND_WITH_IMM, "send_imm"),
	CONSTANT(IBV_WR_RDMA_READ, "read"),
	CONSTANT(IBV_WR_ATOMIC_CMP_AND_SWP, "cmp_and_swp compare_swap"),
	CONSTANT(IBV_WR_ATOMIC_FETCH_AND_ADD, "fetch_and_add fetch_add"),
	CONSTANT(IBV_WR_LOCAL_INV, ""),
	CONSTANT(IBV_WR_BIND_MW, ""),
	CONSTANT(IBV_WR_SEND_WITH_INV, "send_inv"),
	{ "IBV_WR_ATOMIC_WRITE", SHCA_OP_ATOMIC_WRITE, "" },
	{},
};

static const struct constant qp_states[] = {
	CONSTANT(IBV_QPS_RESET, ""),
	CONSTANT(IBV_QPS_INIT, ""),
	CONSTANT(IBV_QPS_RTR, ""),
	CONSTANT(IBV_QPS_RTS, ""),
	CONSTANT(IBV_QPS_SQD, ""),
	CONSTANT(IBV_QPS_ERR, "error"),
	{},
};

/* The C library gives one name for each number. */
static const struct constant errno_synonyms[] = {
	CONSTANT(ENOTSUP, ""),
	CONSTANT(EWOULDBLOCK, ""),
	{},
};

#define EVENT(command, event)                                                \
	{                                                                    \
		UCM(command), "RDMA_CM_EVENT_" #event, SHCA_CM_EVENT_##event \
	}

/* A step's first is its default. */
static const struct {
	uint64_t command;
	const char *name;
	int type;
} cm_events[] = {
	EVENT(RESOLVE_ADDR, ADDR_ERROR), EVENT(RESOLVE_ROUTE, ROUTE_ERROR),
	EVENT(CONNECT, UNREACHABLE),	 EVENT(CONNECT, REJECTED),
	EVENT(CONNECT, CONNECT_ERROR),
};

static bool spells(const char *typed, const char *name)
{
	for (; *name && (*typed || strcmp(name, "_ERR") != 0); name++, typed++)
		if (tolower((unsigned char)*name) !=
		    (*typed == '-' ? '_' : tolower((unsigned char)*typed)))
			return false;
	return !*typed || !strcmp(typed, "()");
}

static bool means(const char *typed, const char *name)
{
	static const char *const prefixes[] = {
		"",	    "ibv_",	  "ibv_wc_", "ibv_wr_",
		"ibv_qps_", "ibv_event_", "rdma_",   "rdma_cm_event_",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i]);

		if (!strncasecmp(name, prefixes[i], length) && spells(typed, name + length))
			return true;
	}
	return false;
}

static bool means_any(const char *typed, const char *names)
{
	char *rest = strdupa(names), *name;

	while ((name = strsep(&rest, " ")))
		if (*name && means(typed, name))
			return true;
	return false;
}

static const struct constant *find_constant(const struct constant *table, const char *typed)
{
	for (; table->name; table++)
		if (means(typed, table->name) || means_any(typed, table->aliases))
			return table;
	return NULL;
}

const struct shca_fault_operation *shca_find_operation(const char *typed)
{
	const struct constant *opcode = find_constant(opcodes, typed);

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (means(typed, operations[i].name) || means_any(typed, operations[i].aliases))
			return &operations[i];
	if (opcode)
		shca_die("'%s' is an opcode: write 'send STATUS --opcode %s'", typed, opcode->name);
	shca_die("'%s' is not an operation that can be made to fail" SEE_HELP, typed);
}

/* Returns -1 unless the text is a decimal number. */
static long number_in(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	return isdigit((unsigned char)*text) && !*end ? number : -1;
}

static struct shca_outcome find_status(const struct shca_fault_operation *operation,
				       const char *typed)
{
	if (!typed)
		shca_die("%s needs a completion status, such as loc_prot_err", operation->name);
	for (int status = SHCA_WC_SUCCESS + 1; status < SHCA_WC_STATUSES; status++)
		if (means(typed, shca_status_name(status)) || number_in(typed) == status)
			return (struct shca_outcome){ shca_status_name(status), SHCA_EFFECT_STATUS,
						      status };
	shca_die("'%s' is not the status of a failed completion, such as loc_prot_err", typed);
}

/* Returns 0 if there is no such errno. */
static int find_errno(const char *typed)
{
	const struct constant *synonym;

	typed += *typed == '-';
	synonym = find_constant(errno_synonyms, typed);
	for (int code = 1; code <= MAX_ERRNO; code++) {
		const char *name = strerrorname_np(code);

		if (name && (spells(typed, name) || number_in(typed) == code))
			return code;
	}
	return synonym ? synonym->value : 0;
}

static struct shca_outcome find_call_error(const struct shca_fault_operation *operation,
					   const char *typed)
{
	int code = typed ? find_errno(typed) : 0;
	const char *example = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(cm_events); i++) {
		if (operation->site != SHCA_SITE_CM ||
		    !(operation->commands & cm_events[i].command))
			continue;
		if (!typed || means(typed, cm_events[i].name))
			return (struct shca_outcome){ cm_events[i].name, SHCA_EFFECT_CM_EVENT,
						      cm_events[i].type };
		example = example ?: cm_events[i].name;
	}
	if (!typed)
		shca_die("%s needs an errno, such as ENOMEM", operation->name);
	if (!code && example)
		shca_die("'%s' is neither an errno nor an error event of %s, such as %s", typed,
			 operation->name, example);
	if (!code)
		shca_die("'%s' is not an errno, such as ENOMEM", typed);
	if (code == ERESTART)
		shca_die("ERESTART never reaches a program");
	if (code == EAGAIN && (operation->traits & SHCA_REPEATED))
		shca_die("%s never fails with EAGAIN, on which the provider tries again",
			 operation->name);
	return (struct shca_outcome){ strerrorname_np(code), SHCA_EFFECT_ERRNO, code };
}

struct shca_outcome shca_find_outcome(const struct shca_fault_operation *operation,
				      const char *typed)
{
	if (operation->effect == SHCA_EFFECT_STATUS)
		return find_status(operation, typed);
	if (operation->effect < SHCA_EFFECT_QP)
		return find_call_error(operation, typed);
	if (typed && !means_any(typed, "error err fatal") && !means_any(typed, operation->aliases))
		shca_die("'%s' is not a way for a %s to fail; write 'error'", typed,
			 operation->name);
	return (struct shca_outcome){ "error", operation->effect, 0 };
}

static unsigned int find_detail(const struct constant *table, const char *what, const char *typed,
				const char **name)
{
	const struct constant *constant = find_constant(table, typed);

	if (!constant)
		shca_die("'%s' is not %s", typed, what);
	*name = constant->name;
	return constant->value;
}

unsigned int shca_find_opcode(const char *typed, const char **name)
{
	return find_detail(opcodes, "an opcode, such as send or rdma_write", typed, name);
}

unsigned int shca_find_qp_state(const char *typed, const char **name)
{
	return find_detail(qp_states, "a state that a QP can be moved to, such as rtr", typed,
			   name);
}
