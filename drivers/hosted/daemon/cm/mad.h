/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connection management messages as the datagrams that QP 1 carries. */
#ifndef SHCA_CM_MAD_H
#define SHCA_CM_MAD_H

#include "drivers/hosted/daemon/cm/message.h"

#define SHCA_CM_MAD_SIZE 256

void shca_cm_encode(const struct shca_cm_message *message, u8 mad[SHCA_CM_MAD_SIZE]);

/*
 * Takes any bytes, and returns whether they are a message with a valid value in each field. Only a
 * REQ has a path, and that has no adapters.
 */
bool shca_cm_decode(const u8 mad[SHCA_CM_MAD_SIZE], struct shca_cm_message *message);

#endif
