# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
if(SOFTHCA_FUZZERS)
  add_subdirectory(fuzz)
  return()
endif()

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  # The product still builds, but a test run must not pass for lack of tests.
  message(WARNING "cmocka was not found: the tests are not built")
  add_test(NAME cmocka-is-missing COMMAND false)
  return()
endif()

# The system's interpreter, which an unprivileged user can run too, and which has Debian's modules.
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)

# add_python_test(name TESTS module-or-class... [WRAPPER word...] [ENVIRONMENT name=value...]
#                 [TIMEOUT seconds] [CONFIGURATIONS name...])
function(add_python_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "TIMEOUT" "TESTS;WRAPPER;ENVIRONMENT;CONFIGURATIONS")
  if(NOT ARG_TIMEOUT)
    set(ARG_TIMEOUT 600)
  endif()
  add_test(NAME ${name} CONFIGURATIONS ${ARG_CONFIGURATIONS}
           COMMAND ${ARG_WRAPPER} ${SYSTEM_PYTHON} -B -m unittest -v ${ARG_TESTS}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(tests ${PROJECT_SOURCE_DIR}/tests)
  set(environment SOFTHCA_TREE=${PROJECT_BINARY_DIR} ${ARG_ENVIRONMENT}
                  PYTHONPATH=${tests}/cli:${tests}/cm:${tests}/applications)
  set_tests_properties(${name} PROPERTIES TIMEOUT ${ARG_TIMEOUT} ENVIRONMENT "${environment}")
endfunction()

add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(verbs)
add_subdirectory(property)
add_subdirectory(limits)
add_subdirectory(fuzz)
add_subdirectory(memory)
add_subdirectory(models)
add_subdirectory(cli)
add_subdirectory(cm)
add_subdirectory(explain)
add_subdirectory(ethernet)
add_subdirectory(wire)
add_subdirectory(qos)
add_subdirectory(roce)
add_subdirectory(faults)
add_subdirectory(applications)
add_subdirectory(nodes)
add_subdirectory(guide)
add_subdirectory(vm)
add_subdirectory(checkers)
add_subdirectory(module)
add_subdirectory(soak)
add_subdirectory(pyverbs)
add_subdirectory(releases)
add_subdirectory(package)
