/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_TOOLS_RATES_H
#define SHCA_TOOLS_RATES_H

#include <jansson.h>

/* Gives "per_second" to the traffic of a status, or of a part, that an earlier one has too. */
void shca_add_rates(json_t *owner, const json_t *earlier, double seconds);

#endif
