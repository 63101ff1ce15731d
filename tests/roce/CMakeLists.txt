# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(roce-relay relay.c)
target_link_libraries(roce-relay PRIVATE PkgConfig::PCAP)
add_executable(roce-packets packets.c stranger.c)
target_link_libraries(roce-packets PRIVATE test-support PkgConfig::ZLIB)
foreach(name outages stream)
  add_executable(roce-${name} ${name}.c)
  target_link_libraries(roce-${name} PRIVATE test-support)
endforeach()
target_compile_definitions(roce-outages PRIVATE SOFTHCA="$<TARGET_FILE:softhca>")
foreach(name relay packets outages stream)
  set_target_properties(roce-${name} PROPERTIES OUTPUT_NAME ${name})
endforeach()

# Further arguments go to add_python_test().
function(add_hosts_test name tests)
  add_python_test(roce.${name} TESTS ${tests} WRAPPER unshare --map-root-user --net ${ARGN})
endfunction()

add_hosts_test(packets test_wire.Packets)
add_hosts_test(traffic test_wire.Traffic)
add_hosts_test(verbs test_wire.Verbs)
add_hosts_test(property test_wire.Sequences)
add_hosts_test(property-long test_wire.Sequences CONFIGURATIONS long TIMEOUT 1000000)
add_hosts_test(wire-long test_wire.Long CONFIGURATIONS long TIMEOUT 1800)

add_executable(test-roce-puppet puppet.c)
target_link_libraries(test-roce-puppet PRIVATE rdmacm ibverbs)
add_hosts_test(interface test_interface)
add_hosts_test(cm test_cm)
add_hosts_test(middleware test_middleware)

function(add_soft_roce_test name case kernel)
  add_python_test(vm.${name} TESTS test_soft_roce.${case} ENVIRONMENT KERNEL=${kernel} TIMEOUT 1500
                  WRAPPER ${CMAKE_CURRENT_SOURCE_DIR}/isolate-vm ${ARGN})
  set_tests_properties(vm.${name} PROPERTIES LABELS vm PROCESSORS 2)
endfunction()

add_soft_roce_test(soft-roce Quick 6.1)
foreach(series 6.1 6.12)
  add_soft_roce_test(soft-roce-long-${series} Long ${series} CONFIGURATIONS long)
endforeach()
