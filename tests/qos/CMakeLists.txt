# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(qos-fixture OBJECT fixture.c)
target_link_libraries(qos-fixture PUBLIC wire-simulation)

add_simulations(qos qos-fixture lanes contexts congestion)

foreach(name Managed Command)
  string(TOLOWER qos.${name} test)
  add_python_test(${test} TESTS test_qos.${name})
endforeach()
