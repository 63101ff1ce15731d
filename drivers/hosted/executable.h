/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tells from a program's file whether it will look for the device in vain. */
#ifndef SHCA_HOSTED_EXECUTABLE_H
#define SHCA_HOSTED_EXECUTABLE_H

#include <stdbool.h>

/* Whether it names rdma-core's libraries or the device's paths. It calls only what musl has too. */
bool shca_file_mentions_rdma(int fd);

#endif
