/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The ways to spoil a message. */
#ifndef TESTS_FUZZ_EDIT_H
#define TESTS_FUZZ_EDIT_H

#include "tests/fuzz/daemon.h"

struct edit {
	u8 step, kind;
	u16 place;
	u32 value;
};

/* Values of JSON may be replaced by those in "donor". */
void edit_message(struct message *message, const struct edit *edit, const struct message *donor);

#endif
