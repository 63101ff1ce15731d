# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(LIBDEFLATE REQUIRED IMPORTED_TARGET GLOBAL libdeflate)
pkg_check_modules(LIBEVENT REQUIRED IMPORTED_TARGET GLOBAL libevent_core)
pkg_check_modules(LIBNL REQUIRED IMPORTED_TARGET GLOBAL libnl-route-3.0)
pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET GLOBAL libpcap)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET GLOBAL zlib>=1.2.12)

# What the preload library, the daemon and the command share.
add_library(shca_hosted STATIC
  ipc/copier.c ipc/executable.c ipc/fabric.c ipc/identity.c ipc/inheritance.c ipc/launch.c
  ipc/message.c ipc/namespace.c ipc/seccomp.c ipc/spawn.c ipc/standby.c ipc/transfer.c
  ../../util/text.c ../../util/user/log.c)

add_subdirectory(daemon)
add_subdirectory(preload)
