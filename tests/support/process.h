/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What /proc says about a process. */
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* The daemon behind a device's or an rdma_cm channel's descriptor, or 0 if the kernel is. */
pid_t serving_process(int fd);

unsigned int count_descriptors(pid_t pid);

/* How many lines of a file, or of /proc/PID/maps, have the text in them. */
unsigned int count_lines(const char *path, const char *text);
unsigned int count_mappings(pid_t pid, const char *text);

/* A number from a file in /proc/PID, or from its status, such as "VmData:". */
unsigned long proc_field(pid_t pid, const char *file, const char *name);
unsigned long status_field(pid_t pid, const char *name);

/* Whether it has gone, or is a zombie. */
bool has_ended(pid_t pid);

/* Whether a thread of this process sleeps in the system call with that number. */
bool is_blocked_in(pid_t thread, long call);

#endif
