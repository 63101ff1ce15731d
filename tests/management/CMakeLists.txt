# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(management-fixture OBJECT manager.c)
target_link_libraries(management-fixture PUBLIC wire-simulation)

foreach(name agents ports traffic)
  add_executable(test-management-${name} ${name}.c)
  target_link_libraries(test-management-${name} PRIVATE management-fixture wire-simulation)
  add_test(NAME management.${name} COMMAND test-management-${name})
  set_tests_properties(management.${name} PROPERTIES TIMEOUT 180)
endforeach()
