/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Peers with credentials of their own. The test itself runs as root. */
#ifndef TESTS_MODULE_IDENTITY_H
#define TESTS_MODULE_IDENTITY_H

#include "tests/support/harness.h"

/* Each differs from USER in the one way that its name says. */
enum identity {
	USER = 1,
	OTHER_USER,
	THIRD_USER,
	OTHER_GROUP,
	EXTRA_GROUP,
	EXTRA_CAPABILITY,
	OWN_USER_NAMESPACE,
	NOT_DUMPABLE,
	NO_NEW_PRIVILEGES,
	SECCOMP_FILTER,
	OWN_LABEL,
};

/* As ep_spawn(). The peer takes on the identity before it opens the device. */
#define spawn_as(identity, ...) spawn_config_as(identity, (struct ep_config){ __VA_ARGS__ })
struct endpoint *spawn_config_as(enum identity identity, struct ep_config config);

#endif
