/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Guesses from recent registrations whether the next will repay a move. Needs the lock. */
#ifndef SHCA_MEMORY_LIFETIMES_H
#define SHCA_MEMORY_LIFETIMES_H

#include <stdbool.h>
#include <stdint.h>

bool shca_lifetimes_expect_short(uintptr_t addr, uint64_t length);

/* For a range that has been registered from that time until now. */
void shca_lifetimes_note(uintptr_t addr, uint64_t length, uint64_t since_ms);

#endif
