# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)

add_library(releases-extension MODULE extension.c)
target_link_libraries(releases-extension PRIVATE test-support)
set_target_properties(releases-extension PROPERTIES PREFIX "" OUTPUT_NAME extension)

add_test(NAME releases.copies COMMAND ${SYSTEM_PYTHON} -B -m unittest -v test_copies
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(releases.copies PROPERTIES TIMEOUT 300 ENVIRONMENT
  "SOFTHCA_TREE=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
