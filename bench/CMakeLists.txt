# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_package(Threads REQUIRED)

add_executable(limits limits.c)
target_link_libraries(limits PRIVATE Threads::Threads)

add_executable(windows windows.c)
target_link_libraries(windows PRIVATE PkgConfig::IBVERBS)
