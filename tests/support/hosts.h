/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Runs a test between two hosts. TEST_PEER_HOST is a process whose network and mount namespaces the
 * peers enter, and where they find another fabric at the same path. TEST_GID_INDEX is the GID that
 * both sides use.
 */
#ifndef TESTS_SUPPORT_HOSTS_H
#define TESTS_SUPPORT_HOSTS_H

/* 0 on one host. */
int test_gid_index(void);

/* Does nothing on one host. */
void enter_peers_host(void);

/* Sockets that the function makes stay there. */
void in_peers_network(void (*function)(void));

/* A device that the function opens stays the other host's. */
void on_peers_host(void (*function)(void *), void *argument);

#endif
