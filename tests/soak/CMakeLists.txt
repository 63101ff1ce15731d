# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(soak census.c datagrams.c fuse.c lane.c main.c receives.c script.c seats.c worker.c)
target_link_libraries(soak PRIVATE module-fixtures)

foreach(mode map copy)
  add_test(NAME soak.${mode} COMMAND softhca run --private --memory ${mode} -- $<TARGET_FILE:soak>
                                     --kills 500)
  set_tests_properties(soak.${mode} PROPERTIES TIMEOUT 600)
endforeach()

add_executable(stopped-poller stopped_poller.c)
target_link_libraries(stopped-poller PRIVATE test-support)
softhca_add_test(NAME soak.stopped_poller TARGET stopped-poller MODES map)
