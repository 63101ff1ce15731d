/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A subnet manager on adapter 0 of the simulation, which does only what a test tells it. Adapter N
 * is at port N + 1 of the switch, and begins with that number as its LID.
 */
#ifndef TESTS_MANAGEMENT_MANAGER_H
#define TESTS_MANAGEMENT_MANAGER_H

#include "drivers/common/management/attributes.h"
#include "drivers/common/management/management.h"
#include "tests/wire/simulation.h"

#define SWITCH (-1) /* in place of an adapter's index */
#define SWITCH_LID 100
#define NO_RESPONSE (-1)

/* What the host has been given. */
extern struct mailbox {
	unsigned int count;
	struct shca_adapter *adapter;
	struct shca_mad_address from;
	union shca_mad mad;
	u32 length;
	bool refuses_requests;
} mailbox;

extern struct shca_switch *sw;

#define MANAGED(function) cmocka_unit_test_setup_teardown(function, begin_managed, end_simulation)
int begin_managed(void **state);

void set_manager_running(bool running);

/* Those since the last call. */
u32 take_events(int adapter);

union shca_mad make_mad(u8 class, u8 method, u16 attribute, u32 modifier);

/* Has the directed route to the node, and the key that the test has chosen. */
extern __be64 m_key;
union shca_mad make_smp(int node, u8 method, u16 attribute, u32 modifier);

/* These return the response's status, or NO_RESPONSE, and leave the response in the mailbox. */
int ask(u16 lid, const union shca_mad *mad);
int ask_from(struct shca_adapter *adapter, u16 lid, const union shca_mad *mad);
int get(int node, u16 attribute, u32 modifier);
int set(int node, u16 attribute, u32 modifier, const void *data, size_t size);

struct shca_port_info port_info(int node, u8 port);

/* The port's PortInfo, with "no change" for its states. */
struct shca_port_info unchanged(int node, u8 port);

/* The statement changes "info". Gives the status. */
#define change_port(node, port, statement)                                 \
	({                                                                 \
		struct shca_port_info info = unchanged(node, port);        \
		statement;                                                 \
		set(node, SHCA_ATTR_PORT_INFO, port, &info, sizeof(info)); \
	})

#define set_state(node, port, state) \
	change_port(node, port, info.speeds_supported_and_state = state)
#define set_phys_state(node, port, state) \
	change_port(node, port, info.phys_state_and_down_default = (state) << 4)

/* Both ends of the adapter's link, from INIT. */
void activate(int adapter);
void set_route(u16 lid, u8 port);

/* The entry after the default partition's. */
void set_pkey(int node, u8 port, u16 pkey);

/* Of the counters' attributes. The response is at counters(). */
int ask_counters(u16 lid, u8 method, u16 attribute, u8 port, u16 selected);
void *counters(void);

#endif
