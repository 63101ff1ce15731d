/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a sequence needs when its messages travel as packets: on a shaped link, or between hosts. */
#ifndef TESTS_PROPERTY_WIRE_H
#define TESTS_PROPERTY_WIRE_H

#include "tests/property/reference.h"

/* Gives the link a shape that follows from the seed, if it is to have one. */
void shape_link(uint32_t seed);
void expect_losses(void);

/* Between hosts, the second side's device is the other host's. */
void open_context(struct side *side);
struct ibv_ah_attr address_of(const struct side *side);

/* An address that does not lead to that side. */
struct ibv_ah_attr wrong_address_of(const struct side *side);

/* The ACK time-out of a QP that may have to wait for its peer. */
uint8_t patient_timeout(void);

/* A connection of the test's own, with which it sees that earlier packets have arrived. */
void open_probes(void);
void close_probes(void);
void drain_wire(void);

/* What the reference would make of a statement, and of all that could then run. Nothing changes. */
#define foresee(statement)                         \
	({                                         \
		struct outlook foreseen = { 0 };   \
		if (has_wire()) {                  \
			begin_trial();             \
			statement;                 \
			foreseen = finish_trial(); \
		}                                  \
		foreseen;                          \
	})
void begin_trial(void);
struct outlook finish_trial(void);

#endif
