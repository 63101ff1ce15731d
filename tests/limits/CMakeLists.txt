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
set_tests_properties(limits.memlock PROPERTIES TIMEOUT 180)
add_python_test(limits.memlock-option TESTS test_memlock)
