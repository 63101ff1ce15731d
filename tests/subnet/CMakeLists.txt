# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(test-umad-fixture STATIC umad_fixture.c)
target_link_libraries(test-umad-fixture PUBLIC test-support)
foreach(name IN ITEMS umad rmpp)
  add_executable(test-subnet-${name} ${name}.c)
  target_link_libraries(test-subnet-${name} PRIVATE test-umad-fixture)
  add_test(NAME subnet.${name} COMMAND $<TARGET_FILE:softhca> run --private --adapters 2 --
                                       $<TARGET_FILE:test-subnet-${name}>)
  set_tests_properties(subnet.${name} PROPERTIES TIMEOUT 180)
endforeach()

add_executable(test-subnet-talk talk.c)
target_link_libraries(test-subnet-talk PRIVATE test-support rdmacm)
foreach(name IN ITEMS opensm obeyed tools)
  add_python_test(subnet.${name} TESTS test_${name}
                  ENVIRONMENT TALK_PROGRAM=$<TARGET_FILE:test-subnet-talk>)
endforeach()
