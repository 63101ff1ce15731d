// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The management class of congestion control. */
#include "drivers/common/management/agent.h"

#define CLASS_VERSION 2

/* The key follows the header. Only the log uses the bytes from there to the attribute. */
#define LOG_OFFSET 32
#define DATA_OFFSET 64
#define DATA_SIZE (SHCA_MAD_SIZE - DATA_OFFSET)

enum congestion_attribute {
	CONGESTION_INFO = 0x11,
	CONGESTION_KEY_INFO,
	CONGESTION_LOG,
	SWITCH_CONGESTION_SETTING,
	SWITCH_PORT_CONGESTION_SETTING,
	CA_CONGESTION_SETTING,
	CONGESTION_CONTROL_TABLE,
	TIMESTAMP,
};

/* ---- Keys ---- */

#define KEY_PROTECTS 0x8000
#define MAX_VIOLATIONS 0xffff

struct key_info {
	__be64 key;
	__be16 flags, lease, violations;
};

static struct shca_congestion_key *key_of(const struct shca_mad_call *call)
{
	return call->adapter ? &call->adapter->congestion.key : &call->sw->congestion.key;
}

/* If no manager shows the key within the lease after a violation, anyone may read it again. */
static bool accepts_key(const struct shca_mad_call *call)
{
	struct shca_congestion_key *key = key_of(call);
	u64 now = shca_backend_now();
	__be64 shown;

	memcpy(&shown, call->request->bytes + sizeof(struct shca_mad_header), sizeof(shown));
	if (key->expiry && now >= key->expiry) {
		key->protects = false;
		key->expiry = 0;
	}
	if (!key->key || shown == key->key) {
		key->expiry = 0;
		return true;
	}
	if (!key->protects && call->request->header.method == SHCA_MAD_GET)
		return true;
	key->violations += key->violations < MAX_VIOLATIONS;
	if (key->lease && !key->expiry)
		key->expiry = now + key->lease * SHCA_SECOND;
	return false;
}

static enum shca_mad_status get_key_info(const struct shca_mad_call *call)
{
	const struct shca_congestion_key *key = key_of(call);
	struct key_info *info = call->out;

	info->key = key->key;
	info->flags = cpu_to_be16(key->protects ? KEY_PROTECTS : 0);
	info->lease = cpu_to_be16(key->lease);
	info->violations = cpu_to_be16(key->violations);
	return SHCA_MAD_OK;
}

static enum shca_mad_status set_key_info(const struct shca_mad_call *call)
{
	struct shca_congestion_key *key = key_of(call);
	const struct key_info *info = call->in;

	key->key = info->key;
	key->protects = be16_to_cpu(info->flags) & KEY_PROTECTS;
	key->lease = be16_to_cpu(info->lease);
	if (!info->violations)
		key->violations = 0;
	return SHCA_MAD_OK;
}

/* ---- What every node has ---- */

struct congestion_info {
	__be16 capabilities; /* credit starvation is the only one */
	u8 table_blocks;
};

static enum shca_mad_status get_class_port_info(const struct shca_mad_call *call)
{
	shca_class_describe(call, 0);
	return SHCA_MAD_OK;
}

static enum shca_mad_status get_info(const struct shca_mad_call *call)
{
	struct congestion_info *info = call->out;

	info->table_blocks = call->adapter ? SHCA_CCT_BLOCKS : 0;
	return SHCA_MAD_OK;
}

static enum shca_mad_status get_timestamp(const struct shca_mad_call *call)
{
	*(__be32 *)call->out = shca_congestion_timestamp(shca_backend_now());
	return SHCA_MAD_OK;
}

enum log_type {
	SWITCH_LOG = 1,
	ADAPTER_LOG
};

struct switch_log {
	u8 type, flags;
	__be16 new_events;
	__be32 timestamp;
	u8 marking_ports[SHCA_PORT_MASK_SIZE];
	struct shca_switch_event events[SHCA_SWITCH_LOG_EVENTS];
};
SHCA_ASSERT_SIZE(switch_log, 220);

struct adapter_log {
	u8 type, flags;
	__be16 new_events, event_levels, reserved;
	__be32 timestamp;
	struct shca_adapter_event events[SHCA_ADAPTER_LOG_EVENTS];
};
SHCA_ASSERT_SIZE(adapter_log, 220);

static void read_switch_log(struct shca_switch_congestion *congestion, struct switch_log *log)
{
	log->type = SWITCH_LOG;
	log->new_events = cpu_to_be16(congestion->new_events);
	log->timestamp = shca_congestion_timestamp(shca_backend_now());
	memcpy(log->marking_ports, congestion->marking_ports, sizeof(log->marking_ports));
	memcpy(log->events, congestion->events, sizeof(log->events));
	congestion->new_events = 0;
	memset(congestion->marking_ports, 0, sizeof(congestion->marking_ports));
}

static void read_adapter_log(struct shca_adapter_congestion *congestion, struct adapter_log *log)
{
	log->type = ADAPTER_LOG;
	log->new_events = cpu_to_be16(congestion->new_events);
	log->event_levels = cpu_to_be16(congestion->event_levels);
	log->timestamp = shca_congestion_timestamp(shca_backend_now());
	memcpy(log->events, congestion->events, sizeof(log->events));
	congestion->new_events = congestion->event_levels = 0;
}

static enum shca_mad_status get_log(const struct shca_mad_call *call)
{
	void *log = call->response->bytes + LOG_OFFSET;

	memset(log, 0, DATA_OFFSET - LOG_OFFSET);
	if (call->adapter)
		read_adapter_log(&call->adapter->congestion, log);
	else
		read_switch_log(&call->sw->congestion, log);
	return SHCA_MAD_OK;
}

/* ---- The switch ---- */

/* The parts of SwitchCongestionSetting that a Set changes. */
enum switch_control {
	SETS_VICTIM_MASK = 1 << 0,
	SETS_CREDIT_MASK = 1 << 1,
	SETS_THRESHOLD = 1 << 2, /* and the packet size */
	SETS_STARVATION = 1 << 3,
	SETS_MARKING_RATE = 1 << 4,
};
SHCA_ASSERT_SIZE(shca_switch_setting, 76);

/* Above the threshold, in a port's element. */
#define ELEMENT_VALID 0x80
#define ELEMENT_FOR_STARVATION 0x40
#define THRESHOLD_MASK 0xf

/* A block fills the MAD, as ibccquery takes it to. */
#define BLOCK_PORTS (DATA_SIZE / sizeof(struct shca_marking))

static enum shca_mad_status get_switch_setting(const struct shca_mad_call *call)
{
	*(struct shca_switch_setting *)call->out = call->sw->congestion.setting;
	return SHCA_MAD_OK;
}

static enum shca_mad_status set_switch_setting(const struct shca_mad_call *call)
{
	struct shca_switch_congestion *congestion = &call->sw->congestion;
	struct shca_switch_setting *setting = &congestion->setting;
	const struct shca_switch_setting *in = call->in;
	u32 control = be32_to_cpu(in->control_map);

	setting->control_map = in->control_map;
	if (control & SETS_VICTIM_MASK)
		memcpy(setting->victim_mask, in->victim_mask, SHCA_PORT_MASK_SIZE);
	if (control & SETS_CREDIT_MASK)
		memcpy(setting->credit_mask, in->credit_mask, SHCA_PORT_MASK_SIZE);
	if (control & SETS_STARVATION) {
		setting->starvation_threshold = in->starvation_threshold;
		setting->starvation_delay = in->starvation_delay;
	}
	if (control & SETS_THRESHOLD) {
		setting->threshold = in->threshold & ~THRESHOLD_MASK;
		setting->packet_size = in->packet_size;
		for (u32 port = 0; port <= call->sw->port_count; port++) {
			congestion->markings[port].threshold = in->threshold >> 4;
			congestion->markings[port].packet_size = in->packet_size;
		}
	}
	if (control & SETS_MARKING_RATE) {
		setting->marking_rate = in->marking_rate;
		for (u32 port = 0; port <= call->sw->port_count; port++)
			congestion->markings[port].rate = in->marking_rate;
	}
	return SHCA_MAD_OK;
}

/* Returns how many ports the block has. */
static u32 named_markings(const struct shca_mad_call *call, struct shca_marking **markings)
{
	u64 first = (u64)call->modifier * BLOCK_PORTS;

	if (first > call->sw->port_count)
		return 0;
	*markings = &call->sw->congestion.markings[first];
	return min_t(u32, BLOCK_PORTS, call->sw->port_count + 1 - first);
}

static enum shca_mad_status get_port_settings(const struct shca_mad_call *call)
{
	struct shca_marking *markings, *out = call->out;
	u32 count = named_markings(call, &markings);

	for (u32 i = 0; i < count; i++) {
		out[i] = markings[i];
		out[i].threshold |= ELEMENT_VALID;
	}
	return count ? SHCA_MAD_OK : SHCA_MAD_BAD_VALUE;
}

static enum shca_mad_status set_port_settings(const struct shca_mad_call *call)
{
	const struct shca_marking *in = call->in;
	struct shca_marking *markings;
	u32 count = named_markings(call, &markings);

	for (u32 i = 0; i < count; i++)
		if ((in[i].threshold & ELEMENT_VALID) && (in[i].threshold & ELEMENT_FOR_STARVATION))
			return SHCA_MAD_BAD_VALUE;
	for (u32 i = 0; i < count; i++) {
		if (!(in[i].threshold & ELEMENT_VALID))
			continue;
		markings[i] = in[i];
		markings[i].threshold &= THRESHOLD_MASK;
	}
	return count ? SHCA_MAD_OK : SHCA_MAD_BAD_VALUE;
}

/* ---- Adapters ---- */

#define CONTROL_BY_LEVEL 1

struct adapter_setting {
	__be16 port_control;
	__be16 control_map; /* the levels that a Set changes */
	struct shca_level_setting levels[SHCA_SERVICE_LEVELS];
};
SHCA_ASSERT_SIZE(adapter_setting, 132);

struct table_block {
	__be16 index_limit, reserved;
	__be16 entries[SHCA_CCT_BLOCK_ENTRIES];
};

static enum shca_mad_status get_adapter_setting(const struct shca_mad_call *call)
{
	const struct shca_adapter_congestion *congestion = &call->adapter->congestion;
	struct adapter_setting *out = call->out;

	out->port_control = cpu_to_be16(congestion->by_level ? CONTROL_BY_LEVEL : 0);
	out->control_map = cpu_to_be16(congestion->control_map);
	memcpy(out->levels, congestion->settings, sizeof(out->levels));
	return SHCA_MAD_OK;
}

static enum shca_mad_status set_adapter_setting(const struct shca_mad_call *call)
{
	struct shca_adapter_congestion *congestion = &call->adapter->congestion;
	const struct adapter_setting *in = call->in;

	congestion->by_level = be16_to_cpu(in->port_control) & CONTROL_BY_LEVEL;
	congestion->control_map = be16_to_cpu(in->control_map);
	for (u32 level = 0; level < SHCA_SERVICE_LEVELS; level++)
		if (congestion->control_map >> level & 1)
			memcpy(&congestion->settings[level], &in->levels[level],
			       offsetof(struct shca_level_setting, reserved));
	return SHCA_MAD_OK;
}

static __be16 *named_entries(const struct shca_mad_call *call)
{
	return &call->adapter->congestion.table[(size_t)call->modifier * SHCA_CCT_BLOCK_ENTRIES];
}

static enum shca_mad_status get_table(const struct shca_mad_call *call)
{
	struct table_block *block = call->out;

	if (call->modifier >= SHCA_CCT_BLOCKS)
		return SHCA_MAD_BAD_VALUE;
	block->index_limit = cpu_to_be16(call->adapter->congestion.index_limit);
	memcpy(block->entries, named_entries(call), sizeof(block->entries));
	return SHCA_MAD_OK;
}

static enum shca_mad_status set_table(const struct shca_mad_call *call)
{
	struct shca_adapter_congestion *congestion = &call->adapter->congestion;
	const struct table_block *block = call->in;

	if (call->modifier >= SHCA_CCT_BLOCKS ||
	    be16_to_cpu(block->index_limit) >= ARRAY_SIZE(congestion->table))
		return SHCA_MAD_BAD_VALUE;
	congestion->index_limit = be16_to_cpu(block->index_limit);
	memcpy(named_entries(call), block->entries, sizeof(block->entries));
	return SHCA_MAD_OK;
}

static const struct shca_attribute attributes[] = {
	{ SHCA_ATTR_CLASS_PORT_INFO, SHCA_ON_ALL, get_class_port_info, NULL },
	{ CONGESTION_INFO, SHCA_ON_ALL, get_info, NULL },
	{ CONGESTION_KEY_INFO, SHCA_ON_ALL, get_key_info, set_key_info },
	{ CONGESTION_LOG, SHCA_ON_ALL, get_log, NULL },
	{ SWITCH_CONGESTION_SETTING, SHCA_ON_SWITCH, get_switch_setting, set_switch_setting },
	{ SWITCH_PORT_CONGESTION_SETTING, SHCA_ON_SWITCH, get_port_settings, set_port_settings },
	{ CA_CONGESTION_SETTING, SHCA_ON_ADAPTERS, get_adapter_setting, set_adapter_setting },
	{ CONGESTION_CONTROL_TABLE, SHCA_ON_ADAPTERS, get_table, set_table },
	{ TIMESTAMP, SHCA_ON_ALL, get_timestamp, NULL },
	{}
};

const struct shca_agent shca_congestion_agent = {
	.version = CLASS_VERSION,
	.data_offset = DATA_OFFSET,
	.data_size = DATA_SIZE,
	.attributes = attributes,
	.accepts_key = accepts_key,
};
