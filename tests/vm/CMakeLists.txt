# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# add_vm_test(name [LONG] [OPTIONS option...] PROGRAMS target-or-path...)
#
# Runs the programs in one boot, as the test "vm.name". The options are those of tests/vm/run.
# A LONG test runs only with "ctest -C long". The others make fewer rounds, as emulation is slow.
function(add_vm_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "LONG" "" "OPTIONS;PROGRAMS")
  list(TRANSFORM ARG_PROGRAMS REPLACE "^[^/]+$" "$<TARGET_FILE:\\0>")
  if(ARG_LONG)
    set(only CONFIGURATIONS long)
  else()
    set(scale env TEST_DIVISOR=8)
  endif()
  add_test(NAME vm.${name} ${only}
           COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run --build ${PROJECT_BINARY_DIR}
                   ${ARG_OPTIONS} -- ${scale} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/each ${ARG_PROGRAMS})
  # Longer than the machine's own limit, by the time it may take to fetch a kernel.
  set_tests_properties(vm.${name} PROPERTIES LABELS vm PROCESSORS 2 TIMEOUT 1500)
endfunction()

get_directory_property(suite DIRECTORY ../verbs BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM suite verbs-fixtures)
if(TARGET programs)
  list(APPEND suite programs)
endif()
add_vm_test(verbs-6.1 PROGRAMS ${suite})
foreach(series 6.1 6.12)
  add_vm_test(verbs-long-${series} LONG OPTIONS --kernel ${series} PROGRAMS ${suite})
endforeach()
