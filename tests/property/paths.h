/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Chooses the path that requests take, and sees which they took, on either driver. It stands
 * between the provider and ioctl(). A driver may refuse any grant, and must then do all the work;
 * and it does none unless it is rung.
 */
#ifndef TESTS_PROPERTY_PATHS_H
#define TESTS_PROPERTY_PATHS_H

enum path {
	DIRECT,
	THROUGH_DRIVER,
	WIRE /* the driver chooses it */
};

void use_path(enum path path);

/* Around a post to a queue that was idle. The reference must have run before the end. */
void begin_post(void);
void end_post(void);

/* Fails unless each opcode has succeeded on the chosen path, and by the chosen way to memory. */
void expect_path_taken(void);

#endif
