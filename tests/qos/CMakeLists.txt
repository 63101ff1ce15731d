# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(qos-fixture OBJECT fixture.c)
target_link_libraries(qos-fixture PUBLIC wire-simulation)

foreach(name lanes contexts congestion)
  add_executable(test-qos-${name} ${name}.c)
  target_link_libraries(test-qos-${name} PRIVATE qos-fixture wire-simulation)
  add_test(NAME qos.${name} COMMAND test-qos-${name})
  set_tests_properties(qos.${name} PROPERTIES TIMEOUT 180)
endforeach()

foreach(name Managed Command)
  string(TOLOWER qos.${name} test)
  add_python_test(${test} TESTS test_qos.${name})
endforeach()
