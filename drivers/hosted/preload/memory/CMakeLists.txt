# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(shca_preload_memory OBJECT
  advise.c copied.c fork.c hold.c lifetimes.c lock.c maps.c move.c page_file.c piece.c policy.c
  pool.c private.c proc.c restore.c snapshot.c stacks.c writers.c)
