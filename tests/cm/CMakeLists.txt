# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(RDMACM REQUIRED IMPORTED_TARGET librdmacm)

add_library(test-cm-fixture STATIC fixture.c)
target_link_libraries(test-cm-fixture PUBLIC test-support PkgConfig::RDMACM)

foreach(name IN ITEMS addresses channels churn commands connections datagrams failures)
  add_executable(test-cm-${name} ${name}.c)
  target_link_libraries(test-cm-${name} PRIVATE test-cm-fixture)
endforeach()

foreach(name IN ITEMS channels churn commands connections datagrams failures)
  softhca_add_test(NAME cm.${name} TARGET test-cm-${name} MODES auto)
endforeach()

add_library(pace MODULE pace.c)
target_link_libraries(pace PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(pace PRIVATE ${RDMACM_INCLUDE_DIRS})
set_target_properties(pace PROPERTIES PREFIX "")

add_test(NAME cm.addresses
         COMMAND unshare --map-root-user --net
                 $<TARGET_FILE:softhca> run --private -- $<TARGET_FILE:test-cm-addresses>)
set_tests_properties(cm.addresses PROPERTIES TIMEOUT 180)

foreach(user IN ITEMS Root Unprivileged)
  string(TOLOWER cm.stock.${user} test)
  add_python_test(${test} TESTS test_programs.${user})
endforeach()
