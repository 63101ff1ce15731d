# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(wire-simulation OBJECT simulation.c)
target_link_libraries(wire-simulation PUBLIC shca_model PkgConfig::CMOCKA)

# Adds NAME.c as the test "group.NAME", on the virtual clock. "fixture" may be empty.
function(add_simulations group fixture)
  foreach(name IN LISTS ARGN)
    add_executable(test-${group}-${name} ${name}.c)
    target_link_libraries(test-${group}-${name} PRIVATE ${fixture} wire-simulation)
    add_test(NAME ${group}.${name} COMMAND test-${group}-${name})
    set_tests_properties(${group}.${name} PROPERTIES TIMEOUT 180)
  endforeach()
endfunction()

add_simulations(wire "" timing loss eviction overwritten)

add_executable(test-wire-verbs verbs.c)
add_executable(test-wire-cm cm.c)
foreach(name verbs cm)
  target_link_libraries(test-wire-${name} PRIVATE test-cm-fixture)
  target_compile_definitions(test-wire-${name} PRIVATE SOFTHCA="$<TARGET_FILE:softhca>")
  softhca_add_test(NAME wire.${name} TARGET test-wire-${name} MODES auto)
endforeach()

add_executable(test-wire-script script.c)
target_link_libraries(test-wire-script PRIVATE test-support)

foreach(name link.Command link.Traffic link.Suite capture.Packets capture.Command
             capture_cm.Messages)
  string(TOLOWER wire.${name} test)
  add_python_test(${test} TESTS test_${name})
endforeach()
