# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
set(environment SOFTHCA_TREE=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli)

foreach(name IN ITEMS completion doctor install manual metadata)
  add_test(NAME package.${name} COMMAND ${SYSTEM_PYTHON} -B -m unittest -v test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(package.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
endforeach()

# These try what "./dev package" has built, and run only with "ctest -C packages".
function(add_slow_test name)
  add_test(NAME package.${name} CONFIGURATIONS packages COMMAND ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(package.${name} PROPERTIES
    LABELS packages PROCESSORS 2 TIMEOUT 1800 ENVIRONMENT "${environment}")
endfunction()

foreach(class IN ITEMS Debs Rpms Tarball Sources)
  string(TOLOWER ${class} name)
  add_slow_test(${name} ${SYSTEM_PYTHON} -B -m unittest -v test_packages.${class})
endforeach()
add_slow_test(debian12 ./debian ${PROJECT_BINARY_DIR} bookworm hosted)
add_slow_test(debian13 ./debian ${PROJECT_BINARY_DIR} trixie hosted)
add_slow_test(dkms ./debian ${PROJECT_BINARY_DIR} bookworm dkms)
add_slow_test(machine ./debian ${PROJECT_BINARY_DIR} bookworm machine)
set_tests_properties(package.dkms PROPERTIES FIXTURES_SETUP dkms-root)
set_tests_properties(package.machine PROPERTIES FIXTURES_REQUIRED dkms-root)
