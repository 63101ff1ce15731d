# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
foreach(name IN ITEMS run fabric hardship discovery identity sysfs protocol status supervise stock.Status
        stock.Root stock.Unprivileged)
  string(TOLOWER cli.${name} test)
  add_python_test(${test} TESTS test_${name})
endforeach()

add_executable(test-sysfs-reader readers/reader.c)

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
