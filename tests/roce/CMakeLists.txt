# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(roce-relay relay.c)
target_link_libraries(roce-relay PRIVATE PkgConfig::PCAP)
add_executable(roce-packets packets.c stranger.c)
target_link_libraries(roce-packets PRIVATE test-support PkgConfig::ZLIB)
foreach(name relay packets)
  set_target_properties(roce-${name} PROPERTIES OUTPUT_NAME ${name})
endforeach()

# Further arguments go to add_python_test().
function(add_hosts_test name tests)
  add_python_test(roce.${name} TESTS ${tests} WRAPPER unshare --map-root-user --net ${ARGN})
endfunction()

add_hosts_test(packets test_wire.Packets)
add_hosts_test(perftest test_wire.Perftest)
