# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)

add_library(test-faults-fixture STATIC fixture.c)
target_compile_definitions(test-faults-fixture PRIVATE SOFTHCA_PROGRAM="$<TARGET_FILE:softhca>")
target_link_libraries(test-faults-fixture PUBLIC test-cm-fixture PRIVATE PkgConfig::JANSSON)

foreach(name IN ITEMS chaos cm habits objects verbs work)
  add_executable(test-faults-${name} ${name}.c)
  target_link_libraries(test-faults-${name} PRIVATE test-faults-fixture)
endforeach()

softhca_add_test(NAME faults.verbs TARGET test-faults-verbs MODES map)
softhca_add_test(NAME faults.cm TARGET test-faults-cm MODES auto)
softhca_add_test(NAME faults.objects TARGET test-faults-objects)
softhca_add_test(NAME faults.work TARGET test-faults-work)
softhca_add_test(NAME chaos.promises TARGET test-faults-chaos)
set_tests_properties(chaos.promises.map chaos.promises.copy PROPERTIES ENVIRONMENT SOFTHCA_CHAOS=1)

# Runs Python tests. Further arguments are the names of their classes or methods.
function(add_faults_test name)
  add_test(NAME ${name} COMMAND ${SYSTEM_PYTHON} -B -m unittest -v ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(tests ${PROJECT_SOURCE_DIR}/tests)
  set(environment SOFTHCA_TREE=${PROJECT_BINARY_DIR}
                  PYTHONPATH=${tests}/cli:${tests}/cm:${tests}/applications)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
endfunction()

add_faults_test(faults.command test_command.Words test_command.Scopes)
add_faults_test(faults.stock test_command.Running test_command.Perftest)
add_faults_test(chaos.habits test_command.Habits)

# "./dev chaos" runs all of these programs, and the rest.
add_faults_test(chaos.stock
  test_stock.Root.test_pingpong test_programs.Root.test_rping test_programs.Root.test_perftest
  test_applications.Root.test_ucx_rc test_applications.Root.test_fi_pingpong)
set_property(TEST chaos.stock APPEND PROPERTY ENVIRONMENT SOFTHCA_CHAOS=1)
