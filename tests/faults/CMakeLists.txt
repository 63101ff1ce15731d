# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(test-faults-fixture STATIC fixture.c)
target_compile_definitions(test-faults-fixture PRIVATE SOFTHCA_PROGRAM="$<TARGET_FILE:softhca>")
target_link_libraries(test-faults-fixture PUBLIC test-cm-fixture PRIVATE PkgConfig::JANSSON)

foreach(name IN ITEMS chaos cm habits objects ordering verbs work)
  add_executable(test-faults-${name} ${name}.c)
  target_link_libraries(test-faults-${name} PRIVATE test-faults-fixture)
endforeach()

softhca_add_test(NAME faults.verbs TARGET test-faults-verbs MODES map)
softhca_add_test(NAME faults.cm TARGET test-faults-cm MODES auto)
softhca_add_test(NAME faults.objects TARGET test-faults-objects)
softhca_add_test(NAME faults.work TARGET test-faults-work)
softhca_add_test(NAME chaos.promises TARGET test-faults-chaos)
softhca_add_test(NAME chaos.ordering TARGET test-faults-ordering)
set_tests_properties(chaos.promises.map chaos.promises.copy chaos.ordering.map chaos.ordering.copy
                     PROPERTIES ENVIRONMENT SOFTHCA_CHAOS=1)
foreach(shape IN ITEMS delay=50us rate=10Gb)
  string(REGEX MATCH "[a-z]+" name ${shape})
  softhca_add_test(NAME chaos.${name} TARGET test-faults-ordering MODES map)
  set_tests_properties(chaos.${name}.map PROPERTIES ENVIRONMENT "SOFTHCA_CHAOS=2;TEST_SHAPE=--${shape}")
endforeach()

add_python_test(faults.command TESTS test_command.Words test_command.Scopes)
add_python_test(faults.stock TESTS test_command.Running test_command.Perftest)
add_python_test(chaos.habits TESTS test_command.Habits)

# "./dev chaos" runs all of these programs, and the rest.
add_python_test(chaos.stock TESTS
  test_stock.Root.test_pingpong test_programs.Root.test_rping test_programs.Root.test_mckey
  test_applications.Root.test_ucx_rc test_applications.Root.test_fi_pingpong
  ENVIRONMENT SOFTHCA_CHAOS=1)
