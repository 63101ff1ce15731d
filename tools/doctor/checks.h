/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_DOCTOR_CHECKS_H
#define SHCA_DOCTOR_CHECKS_H

#include <jansson.h>

/*
 * Returns an object with a finding for each subject: its "state" in a word, a "detail", and what to
 * do about it as "advice", which is null unless it is a problem.
 */
json_t *shca_examine_machine(void);

#endif
