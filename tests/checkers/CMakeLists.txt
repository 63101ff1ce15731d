# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
if(SOFTHCA_SANITIZE)
  return() # These bring their own checkers, and checkers do not mix.
endif()
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)

# Further arguments are the sanitizer that it is built with, if any.
function(add_checked_program source)
  string(JOIN - name ${source} ${ARGN})
  add_executable(checked-${name} ${source}.c)
  set_target_properties(checked-${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(checked-${name} PRIVATE test-support)
  if(ARGN)
    target_compile_options(checked-${name} PRIVATE -fsanitize=${ARGN})
    target_link_options(checked-${name} PRIVATE -fsanitize=${ARGN})
  endif()
endfunction()

# Runs a class of Python tests. Further arguments are added to its environment.
function(add_checker_test name class)
  add_test(NAME checkers.${name} COMMAND ${SYSTEM_PYTHON} -B -m unittest -v ${class}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment SOFTHCA_TREE=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli
                  ${ARGN})
  set_tests_properties(checkers.${name} PROPERTIES TIMEOUT 1200 ENVIRONMENT "${environment}")
endfunction()

foreach(source IN ITEMS correct mistakes)
  add_checked_program(${source})
  foreach(sanitizer IN ITEMS address undefined thread)
    add_checked_program(${source} ${sanitizer})
  endforeach()
endforeach()
add_checked_program(definedness)
add_library(interposer MODULE interposer.c)

foreach(class IN ITEMS Memcheck Sanitizers Unmapped Debuggers)
  string(TOLOWER ${class} name)
  add_checker_test(${name} test_programs.${class})
endforeach()

# Three programs count a process's system calls, which under Valgrind are not its own.
get_directory_property(suite DIRECTORY ../verbs BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM suite verbs-fixtures verbs-binding verbs-staging verbs-syscalls)
list(PREPEND suite checked-definedness checked-correct)
list(TRANSFORM suite REPLACE ".+" "$<TARGET_FILE:\\0>")
list(JOIN suite : suite)
set(SOFTHCA_MEMCHECK_DIVISOR 50 CACHE STRING "What the tests' rounds are divided by under Memcheck")
add_checker_test(suite test_memcheck PROGRAMS=${suite} TEST_DIVISOR=${SOFTHCA_MEMCHECK_DIVISOR})
