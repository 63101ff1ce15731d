// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/core/interpose.h"

/*
 * A program built with AddressSanitizer aborts when any library is loaded ahead of its runtime.
 * That is harmless here, because every wrapper goes on to the runtime's own.
 */
SHCA_EXPORT const char *shca_asan_options(void) __asm__("__asan_default_options");

const char *shca_asan_options(void)
{
	return "verify_asan_link_order=0";
}
