# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_package(Threads REQUIRED)

add_executable(limits limits.c)
target_link_libraries(limits PRIVATE Threads::Threads)
