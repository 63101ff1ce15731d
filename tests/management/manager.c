// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/management/manager.h"

struct mailbox mailbox;
struct shca_switch *sw;
__be64 m_key;

static u32 events[ADAPTERS];

static bool receive(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *from,
		    const void *mad, u32 length)
{
	const struct shca_mad_header *header = mad;

	if (mailbox.refuses_requests && !(header->method & SHCA_MAD_RESPONSE))
		return false;
	mailbox.count++;
	mailbox.adapter = adapter;
	mailbox.from = *from;
	mailbox.length = length;
	memcpy(&mailbox.mad, mad, min_t(u32, length, sizeof(mailbox.mad)));
	return true;
}

static void port_changed(struct shca_adapter *adapter, u32 changes)
{
	if (adapter->number <= ADAPTERS)
		events[adapter->number - 1] |= changes;
}

u32 take_events(int adapter)
{
	u32 taken = events[adapter];

	events[adapter] = 0;
	return taken;
}

void set_manager_running(bool running)
{
	shca_port_change_caps(adapters[0], running ? SHCA_PORT_IS_SM : 0,
			      running ? 0 : SHCA_PORT_IS_SM);
}

int begin_managed(void **state)
{
	static const struct shca_management_ops host = { receive, port_changed };

	begin_simulation(state);
	sw = adapters[0]->fabric->sw;
	sw->ops = &host;
	m_key = 0;
	mailbox = (struct mailbox){};
	memset(events, 0, sizeof(events));
	set_manager_running(true);
	assert_ok(change_port(SWITCH, 0, info.lid = cpu_to_be16(SWITCH_LID)));
	return 0;
}

union shca_mad make_mad(u8 class, u8 method, u16 attribute, u32 modifier)
{
	static u64 tid;
	union shca_mad mad = {};

	mad.header = (struct shca_mad_header){
		.base_version = 1,
		.class = class,
		.class_version = 1,
		.method = method,
		.tid = cpu_to_be64(++tid),
		.attribute = cpu_to_be16(attribute),
		.modifier = cpu_to_be32(modifier),
	};
	return mad;
}

union shca_mad make_smp(int node, u8 method, u16 attribute, u32 modifier)
{
	union shca_mad mad = make_mad(SHCA_CLASS_DIRECTED, method, attribute, modifier);

	mad.header.hop_count = node == SWITCH ? 1 : node ? 2 : 0;
	mad.smp.m_key = m_key;
	mad.smp.dr_slid = mad.smp.dr_dlid = cpu_to_be16(SHCA_PERMISSIVE_LID);
	mad.smp.initial_path[1] = 1;
	mad.smp.initial_path[2] = node + 1;
	return mad;
}

int ask_from(struct shca_adapter *adapter, u16 lid, const union shca_mad *mad)
{
	u32 qpn = !shca_mad_is_smp(&mad->header);
	const struct shca_mad_address to = { { .dlid = lid }, qpn, SHCA_GSI_QKEY, 0, 0 };
	const struct shca_mad_header *header = &mailbox.mad.header;
	unsigned int count = mailbox.count;

	assert_ok(shca_mad_send(adapter, qpn, &to, mad, sizeof(*mad)));
	if (mailbox.count == count || !(header->method & SHCA_MAD_RESPONSE))
		return NO_RESPONSE;
	assert_ptr_equal(mailbox.adapter, adapter);
	assert_true(header->tid == mad->header.tid && header->attribute == mad->header.attribute &&
		    header->modifier == mad->header.modifier);
	return be16_to_cpu(header->status) ^
	       (header->class == SHCA_CLASS_DIRECTED ? SHCA_SMP_RETURNING : 0);
}

int ask(u16 lid, const union shca_mad *mad)
{
	return ask_from(adapters[0], lid, mad);
}

int get(int node, u16 attribute, u32 modifier)
{
	const union shca_mad mad = make_smp(node, SHCA_MAD_GET, attribute, modifier);

	return ask(SHCA_PERMISSIVE_LID, &mad);
}

int set(int node, u16 attribute, u32 modifier, const void *data, size_t size)
{
	union shca_mad mad = make_smp(node, SHCA_MAD_SET, attribute, modifier);

	memcpy(mad.smp.data, data, size);
	return ask(SHCA_PERMISSIVE_LID, &mad);
}

struct shca_port_info port_info(int node, u8 port)
{
	assert_ok(get(node, SHCA_ATTR_PORT_INFO, port));
	return *(struct shca_port_info *)mailbox.mad.smp.data;
}

struct shca_port_info unchanged(int node, u8 port)
{
	struct shca_port_info info = port_info(node, port);

	info.speeds_supported_and_state = info.phys_state_and_down_default = 0;
	return info;
}

void activate(int adapter)
{
	for (int state = SHCA_PORT_ARMED; state <= SHCA_PORT_ACTIVE; state++) {
		assert_ok(set_state(SWITCH, adapter + 1, state));
		assert_ok(set_state(adapter, 1, state));
	}
}

void set_route(u16 lid, u8 port)
{
	u8 block[SHCA_SMP_DATA_SIZE];
	struct shca_switch_info info;

	assert_ok(get(SWITCH, SHCA_ATTR_SWITCH_INFO, 0));
	memcpy(&info, mailbox.mad.smp.data, sizeof(info));
	info.linear_top = cpu_to_be16(max_t(u16, lid, be16_to_cpu(info.linear_top)));
	assert_ok(set(SWITCH, SHCA_ATTR_SWITCH_INFO, 0, &info, sizeof(info)));

	assert_ok(get(SWITCH, SHCA_ATTR_LINEAR_TABLE, lid / sizeof(block)));
	memcpy(block, mailbox.mad.smp.data, sizeof(block));
	block[lid % sizeof(block)] = port;
	assert_ok(set(SWITCH, SHCA_ATTR_LINEAR_TABLE, lid / sizeof(block), block, sizeof(block)));
	assert_memory_equal(mailbox.mad.smp.data, block, sizeof(block));
}

void set_pkey(int node, u8 port, u16 pkey)
{
	const __be16 pkeys[] = { cpu_to_be16(0xffff), cpu_to_be16(pkey) };

	assert_ok(set(node, SHCA_ATTR_PKEY_TABLE, port << 16, pkeys, sizeof(pkeys)));
	assert_memory_equal(mailbox.mad.smp.data, pkeys, sizeof(pkeys));
}

int ask_counters(u16 lid, u8 method, u16 attribute, u8 port, u16 selected)
{
	const struct shca_counter_selection selection = { 0, port, cpu_to_be16(selected) };
	union shca_mad mad = make_mad(SHCA_CLASS_PERFORMANCE, method, attribute, 0);

	memcpy(mad.bytes + SHCA_PMA_DATA_OFFSET, &selection, sizeof(selection));
	return ask(lid, &mad);
}

void *counters(void)
{
	return mailbox.mad.bytes + SHCA_PMA_DATA_OFFSET;
}
