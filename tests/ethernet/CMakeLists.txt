# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
set(isolate unshare --map-root-user --net)

add_executable(test-roce roce.c)
target_link_libraries(test-roce PRIVATE test-support)
foreach(mode map copy)
  add_test(NAME ethernet.verbs.${mode}
           COMMAND ${isolate} $<TARGET_FILE:softhca> run --private --memory ${mode}
                   --link-layer ethernet -- $<TARGET_FILE:test-roce>)
  set_tests_properties(ethernet.verbs.${mode} PROPERTIES TIMEOUT 180)
endforeach()

add_python_test(ethernet.stock TESTS test_roce WRAPPER ${isolate})
