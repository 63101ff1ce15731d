/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The faults and the chaos that the environment gives a process from its start. */
#ifndef SHCA_PRELOAD_SCENARIO_H
#define SHCA_PRELOAD_SCENARIO_H

/* Tells a new connection of them, if there are any. It says on standard error what is wrong. */
int shca_scenario_announce(int connection);

#endif
