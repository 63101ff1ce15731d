# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(shca_preload_memory OBJECT
  bus_error.c calls.c change.c divert.c fork.c umem.c lifetimes.c lock.c maps.c migrate.c
  page_file.c part.c piece.c policy.c pool.c proc.c remap.c restore.c shared.c stacks.c writers.c
  ${PROJECT_SOURCE_DIR}/util/ranges.c)
# It writes to libc's code, and runs inside libc for threads that ThreadSanitizer has forgotten.
target_compile_options(shca_preload_memory PRIVATE -fno-sanitize=thread)
