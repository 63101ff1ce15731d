# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  # The product still builds, but a test run must not pass for lack of tests.
  message(WARNING "cmocka was not found: the tests are not built")
  add_test(NAME cmocka-is-missing COMMAND false)
  return()
endif()

add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(verbs)
add_subdirectory(memory)
add_subdirectory(models)
add_subdirectory(cli)
add_subdirectory(vm)
add_subdirectory(module)
add_subdirectory(pyverbs)
add_subdirectory(releases)
