# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# All of the shared code, as in drivers/linux/Kbuild.
file(GLOB sources CONFIGURE_DEPENDS *.c */*.c ../../transport/*/*.c ../../util/*.c)
add_library(shca_model STATIC ${sources} ../../util/user/restartable.c)
