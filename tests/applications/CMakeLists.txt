# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)

# Runs a class of Python tests. Further arguments are added to its environment.
function(add_application_test name class)
  set(test applications.${name})
  add_test(NAME ${test} COMMAND ${SYSTEM_PYTHON} -B -m unittest -v ${class}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment SOFTHCA_TREE=${PROJECT_BINARY_DIR} ${ARGN}
                  PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/cm)
  set_tests_properties(${test} PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
endfunction()

pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND)
  add_executable(test-collectives collectives.c)
  target_link_libraries(test-collectives PRIVATE PkgConfig::OPEN_MPI)
  foreach(user IN ITEMS Root Unprivileged)
    string(TOLOWER ${user} name)
    add_application_test(${name} test_applications.${user}
                         MPI_PROGRAM=$<TARGET_FILE:test-collectives>)
  endforeach()
else()
  add_test(NAME open-mpi-is-missing COMMAND false)
endif()

add_executable(test-drop-root drop_root.c)
target_link_libraries(test-drop-root PRIVATE test-support)
add_application_test(drop_root test_drop_root DROP_ROOT_PROGRAM=$<TARGET_FILE:test-drop-root>)
