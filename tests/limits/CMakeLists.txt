# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(limits-fixture STATIC fixture.c)
target_link_libraries(limits-fixture PUBLIC test-support)

foreach(subject crowds memlock quick slow)
  add_executable(limits-${subject} ${subject}.c)
  target_link_libraries(limits-${subject} PRIVATE limits-fixture)
endforeach()
softhca_add_test(NAME limits TARGET limits-quick MODES auto)

# The limit on descriptors is hard too, so that the daemon cannot raise it.
function(add_crowd_test subject)
  add_test(NAME limits.many-${subject} ${ARGN}
           COMMAND prlimit --nofile=1024 $<TARGET_FILE:softhca> run --private --
                   $<TARGET_FILE:limits-crowds>)
  set_tests_properties(limits.many-${subject} PROPERTIES TIMEOUT 300
                       ENVIRONMENT TEST_FILTER=many_${subject})
endfunction()
add_crowd_test(qps)
add_crowd_test(processes)
add_crowd_test(regions)
add_crowd_test(pages CONFIGURATIONS long)

add_test(NAME limits.memlock
         COMMAND softhca run --private --memlock 8M -- $<TARGET_FILE:limits-memlock>)
set_tests_properties(limits.memlock PROPERTIES TIMEOUT 180)
add_python_test(limits.memlock-option TESTS test_memlock)
