# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# Builds NAME.c with the product's sources that follow, named from the repository root.
function(add_unit_test name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(test-unit-${name} ${name}.c ${ARGN})
  target_link_libraries(test-unit-${name} PRIVATE PkgConfig::CMOCKA)
  add_test(NAME unit-${name} COMMAND test-unit-${name})
  set_tests_properties(unit-${name} PROPERTIES TIMEOUT 60)
endfunction()

add_unit_test(timer_queue util/timer_queue.c)
add_unit_test(cq transport/queue/cq.c transport/queue/cq_consumer.c util/user/restartable.c)
add_unit_test(elf)
add_unit_test(responder transport/queue/cq.c transport/queue/cq_consumer.c transport/exec/memory.c transport/exec/mw.c
              transport/exec/key.c transport/explain/names.c util/text.c
              transport/exec/respond.c transport/queue/rq.c util/user/restartable.c)
add_unit_test(restartable util/user/restartable.c)
add_unit_test(words)
add_unit_test(quantity tools/output.c tools/quantity.c util/text.c)
target_link_libraries(test-unit-quantity PRIVATE PkgConfig::JANSSON)
add_unit_test(ranges util/ranges.c)
add_unit_test(rq transport/queue/rq.c util/user/restartable.c)
add_unit_test(table util/table.c)
target_link_options(test-unit-table PRIVATE LINKER:--wrap=calloc)
add_python_test(unit-layers TESTS test_layers TIMEOUT 60)
