# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(limits-fixture STATIC fixture.c)
target_link_libraries(limits-fixture PUBLIC test-support)

foreach(subject quick slow)
  add_executable(limits-${subject} ${subject}.c)
  target_link_libraries(limits-${subject} PRIVATE limits-fixture)
endforeach()
softhca_add_test(NAME limits TARGET limits-quick MODES auto)
