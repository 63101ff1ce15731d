/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Serves "softhca link". */
#ifndef SHCA_DAEMON_LINK_H
#define SHCA_DAEMON_LINK_H

#include "drivers/hosted/daemon/control.h"

/*
 * { "node", "peer", "up", "rate", "delay", "loss", "seed" }, each of them optional and in the
 * model's units -> { "links" }, as docs/guide/links.md describes them
 */
int shca_link_control(struct shca_control *control);

#endif
