/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The parts of softhca doctor. */
#ifndef SHCA_DOCTOR_H
#define SHCA_DOCTOR_H

#include <jansson.h>
#include <stdbool.h>

/* ---- checks.c ---- */

/*
 * Returns an object with a finding for each subject: its "state" in a word, a "detail", and what to
 * do about it as "advice", which is null unless it is a problem.
 */
json_t *shca_examine_machine(void);

/* ---- trial.c ---- */

#define SHCA_LIBIBVERBS "libibverbs.so.1"

struct shca_trial {
	bool passed;
	char *output;
	/* The first line of its errors, ours before any other, or else how it ended. */
	char *complaint;
};

/* Runs a program to its end, or to a time limit. */
void shca_trial_init(struct shca_trial *trial, const char *const argv[], char *const envp[]);
void shca_trial_uninit(struct shca_trial *trial);

/*
 * What a trial runs to try a driver: opens the first softhca device and registers memory. Prints a
 * JSON object with "device" and, under the hosted driver, "copy_reason". May die.
 */
void shca_probe(void);

/* Whether this process has the hosted driver. */
bool shca_is_hosted(void);

#endif
