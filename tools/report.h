/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The daemon's status, as text for people. */
#ifndef SHCA_TOOLS_REPORT_H
#define SHCA_TOOLS_REPORT_H

#include <jansson.h>
#include <stdio.h>

void shca_report_nodes(FILE *out, const json_t *status);
void shca_report_subnet(FILE *out, const json_t *status);
void shca_report_receive_contexts(FILE *out, const json_t *status);

/* Its process, and its QPs with what each waits for. */
void shca_report_queues(FILE *out, const json_t *context);

/* The same, with its regions and its traffic. */
void shca_report_context(FILE *out, const json_t *context);

void shca_report_cm_ids(FILE *out, const json_t *status);
void shca_report_closed(FILE *out, const json_t *status);
void shca_report_errors(FILE *out, const json_t *status);

/* ---- rates.c ---- */

/* Gives "per_second" to the traffic of a status, or of a part, that an earlier one has too. */
void shca_add_rates(json_t *owner, const json_t *earlier, double seconds);

#endif
