# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(limits-fixture STATIC fixture.c)
target_link_libraries(limits-fixture PUBLIC test-support)

foreach(subject memlock quick slow)
  add_executable(limits-${subject} ${subject}.c)
  target_link_libraries(limits-${subject} PRIVATE limits-fixture)
endforeach()
softhca_add_test(NAME limits TARGET limits-quick MODES auto)

add_test(NAME limits.memlock
         COMMAND softhca run --private --memlock 8M -- $<TARGET_FILE:limits-memlock>)
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)
add_test(NAME limits.memlock-option COMMAND ${SYSTEM_PYTHON} -B -m unittest -v test_memlock
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(limits.memlock limits.memlock-option PROPERTIES TIMEOUT 180 ENVIRONMENT
                     "SOFTHCA_TREE=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
