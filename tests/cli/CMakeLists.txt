# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
foreach(name IN ITEMS run fabric hardship discovery identity sysfs protocol status supervise findings
        stock.Status stock.Root stock.Unprivileged)
  string(TOLOWER cli.${name} test)
  add_python_test(${test} TESTS test_${name})
endforeach()

add_executable(test-sysfs-reader readers/reader.c)

add_executable(test-finder finder.c)
target_compile_options(test-finder PRIVATE -g)
target_link_libraries(test-finder PRIVATE pthread ${CMAKE_DL_LIBS})

add_executable(test-stuck stuck.c)
target_link_libraries(test-stuck PRIVATE test-support)

add_executable(test-descriptors descriptors.c)
target_link_libraries(test-descriptors PRIVATE test-support)
softhca_add_test(NAME cli.descriptors TARGET test-descriptors)

add_executable(test-daemon-death daemon_death.c)
target_link_libraries(test-daemon-death PRIVATE test-support)
softhca_add_test(NAME cli.daemon_death TARGET test-daemon-death)

add_executable(test-shortages shortages.c)
target_link_libraries(test-shortages PRIVATE test-support rdmacm)
softhca_add_test(NAME cli.shortages TARGET test-shortages)

find_library(TCMALLOC_ARCHIVE libtcmalloc_minimal.a)
find_library(TCMALLOC tcmalloc_minimal)
add_executable(test-opening opening.c)
add_library(test-opening-plugin MODULE opening.c)
add_executable(test-deep-host deep_host.c)
target_link_libraries(test-deep-host PRIVATE ${CMAKE_DL_LIBS})
foreach(target IN ITEMS test-opening test-opening-plugin)
  target_link_libraries(${target} PRIVATE test-support rdmacm)
endforeach()
add_python_test(cli.opening TESTS test_opening.Confined test_opening.Unreachable)

# The sanitizers have an allocator of their own, and refuse RTLD_DEEPBIND.
if(NOT TCMALLOC_ARCHIVE)
  add_test(NAME tcmalloc-is-missing COMMAND false)
elseif(NOT SOFTHCA_SANITIZE)
  add_executable(test-opening-tcmalloc opening.c)
  target_link_libraries(test-opening-tcmalloc PRIVATE test-support rdmacm ${TCMALLOC})
  add_executable(test-opening-tcmalloc-static opening.c)
  target_link_libraries(test-opening-tcmalloc-static PRIVATE test-support rdmacm
                        ${TCMALLOC_ARCHIVE} stdc++ m)
  add_python_test(cli.binding TESTS test_opening.Binding)
endif()
