# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
if(SOFTHCA_SANITIZE)
  return() # A sanitizer's allocator and its mmap() would stand in for those under test.
endif()

add_executable(programs
  blocks.c bystanders.c children.c claims.c compare.c connections.c files.c heap.c leftovers.c
  main.c mappings.c program.c reference.c regions.c streams.c tasks.c traffic.c)
target_link_libraries(programs PRIVATE test-support ${CMAKE_DL_LIBS})
softhca_add_test(NAME programs TARGET programs MODES auto copy)
