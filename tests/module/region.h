/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Registering memory in any process, and mapping it into another without the provider's help. */
#ifndef TESTS_MODULE_REGION_H
#define TESTS_MODULE_REGION_H

#include "kernel-abi/commands.h"
#include "tests/module/inspect.h"

/* Puts this region, in its owner's process, in the place of the one that its endpoint has. */
int try_register(struct span *span, unsigned int access);
struct span register_instead(struct span span, unsigned int access);

/* An id by which the driver's methods name the endpoint's context. */
uint32_t context_id(struct endpoint *ep);

/* Calls one of the driver's methods in the endpoint's process. Returns 0 or an errno. */
int try_grant(struct endpoint *reader, struct shca_grant_req req, struct shca_grant_resp *resp);
int try_key(struct endpoint *reader, struct shca_map_req req, struct mapping *mapping);

/* Asks the driver for a region's pages. The result has no address until it is mapped. */
int try_ask_mapping(struct endpoint *reader, struct span region, struct mapping *mapping);
struct mapping ask_mapping(struct endpoint *reader, struct span region);

/* Maps the device in the endpoint's process, and sets the address. Returns 0 or an errno. */
int try_map(struct endpoint *ep, struct mapping *mapping);

/* Asks the driver to copy between the reader's memory and a region. Returns 0 or an errno. */
int try_copy(struct span local, struct span region, uint32_t flags);

#endif
