# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(test-node-caller caller.c)
target_link_libraries(test-node-caller PRIVATE rdmacm ibverbs)

add_executable(test-node-lids lids.c)
target_link_libraries(test-node-lids PRIVATE test-support)
add_test(NAME nodes.lids COMMAND $<TARGET_FILE:softhca> run --private --node a --adapters 2 --
                                 $<TARGET_FILE:test-node-lids>)
set_tests_properties(nodes.lids PROPERTIES TIMEOUT 180)

# Further arguments come before the interpreter.
function(add_node_test name tests)
  add_python_test(nodes.${name} TESTS ${tests} WRAPPER ${ARGN}
                  ENVIRONMENT CALLER_PROGRAM=$<TARGET_FILE:test-node-caller>
                              MPI_PROGRAMS=${PROJECT_BINARY_DIR}/tests/applications)
endfunction()

# So many sysfs trees would take minutes on a disk.
set(isolate unshare --map-root-user --net --mount sh -c
            "mount -t tmpfs none /dev/shm && TMPDIR=/dev/shm exec \"$@\"" sh)
execute_process(COMMAND id -u OUTPUT_VARIABLE uid OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT uid EQUAL 0)
  set(with_other_users unshare --map-root-user --map-auto)
endif()
add_node_test(options test_nodes)
add_node_test(addresses test_addresses ${isolate})
add_node_test(scale test_scale ${isolate})
add_node_test(containers test_containers.Namespaces)
add_node_test(users test_containers.Users ${with_other_users})
add_node_test(ranks "test_ranks.Ranks.test_around_mpirun;test_ranks.Ranks.test_around_each_rank")
