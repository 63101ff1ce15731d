# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(wire-simulation OBJECT simulation.c ${PROJECT_SOURCE_DIR}/transport/cq_consumer.c)
target_link_libraries(wire-simulation PUBLIC shca_model PkgConfig::CMOCKA)

foreach(name timing loss)
  add_executable(test-wire-${name} ${name}.c)
  target_link_libraries(test-wire-${name} PRIVATE wire-simulation)
  add_test(NAME wire.${name} COMMAND test-wire-${name})
  set_tests_properties(wire.${name} PROPERTIES TIMEOUT 180)
endforeach()
