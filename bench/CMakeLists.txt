# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_package(Threads REQUIRED)

add_executable(limits limits.c process.c)
target_link_libraries(limits PRIVATE Threads::Threads)

add_executable(starts starts.c)
add_executable(udp udp.c)

add_library(bench-pair STATIC memory.c pair.c process.c)
target_link_libraries(bench-pair PUBLIC PkgConfig::IBVERBS Threads::Threads)

foreach(program copies crowd lasting registrations surface surface_cm windows)
  add_executable(bench-${program} ${program}.c)
  set_target_properties(bench-${program} PROPERTIES OUTPUT_NAME ${program})
  target_link_libraries(bench-${program} PRIVATE bench-pair)
endforeach()
target_link_libraries(bench-surface_cm PRIVATE rdmacm)

pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND)
  add_executable(ranks ranks.c)
  target_link_libraries(ranks PRIVATE PkgConfig::OPEN_MPI)
endif()
