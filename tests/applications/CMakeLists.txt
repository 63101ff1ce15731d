# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND)
  foreach(program IN ITEMS collectives incast)
    add_executable(test-${program} ${program}.c)
    target_link_libraries(test-${program} PRIVATE PkgConfig::OPEN_MPI)
  endforeach()
  foreach(user IN ITEMS Root Unprivileged)
    string(TOLOWER ${user} name)
    add_python_test(applications.${name} TESTS test_applications.${user}
                    ENVIRONMENT MPI_PROGRAMS=${CMAKE_CURRENT_BINARY_DIR})
  endforeach()
else()
  add_test(NAME open-mpi-is-missing COMMAND false)
endif()

add_executable(test-drop-root drop_root.c)
target_link_libraries(test-drop-root PRIVATE test-support)
add_python_test(applications.drop_root TESTS test_drop_root
                ENVIRONMENT DROP_ROOT_PROGRAM=$<TARGET_FILE:test-drop-root>)
