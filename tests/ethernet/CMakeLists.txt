# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)
set(isolate unshare --map-root-user --net)

add_executable(test-roce roce.c)
target_link_libraries(test-roce PRIVATE test-support)
foreach(mode map copy)
  add_test(NAME ethernet.verbs.${mode}
           COMMAND ${isolate} $<TARGET_FILE:softhca> run --private --memory ${mode}
                   --link-layer ethernet -- $<TARGET_FILE:test-roce>)
  set_tests_properties(ethernet.verbs.${mode} PROPERTIES TIMEOUT 180)
endforeach()

add_test(NAME ethernet.stock COMMAND ${isolate} ${SYSTEM_PYTHON} -B -m unittest -v test_roce
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(ethernet.stock PROPERTIES TIMEOUT 600 ENVIRONMENT
                     "SOFTHCA_TREE=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
