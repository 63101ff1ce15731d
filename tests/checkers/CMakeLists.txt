# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
if(SOFTHCA_SANITIZE)
  return() # These bring their own checkers, and checkers do not mix.
endif()

# Further arguments are the sanitizer that it is built with, if any.
function(add_checked_program source)
  string(JOIN - name ${source} ${ARGN})
  add_executable(checked-${name} ${source}.c)
  set_target_properties(checked-${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(checked-${name} PRIVATE test-support)
  if(ARGN)
    target_compile_options(checked-${name} PRIVATE -fsanitize=${ARGN})
    target_link_options(checked-${name} PRIVATE -fsanitize=${ARGN})
  endif()
endfunction()

function(join_paths variable)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_FILE:\\0>")
  list(JOIN ARGN : paths)
  set(${variable} ${paths} PARENT_SCOPE)
endfunction()

foreach(source IN ITEMS correct mistakes)
  add_checked_program(${source})
  foreach(sanitizer IN ITEMS address undefined thread)
    add_checked_program(${source} ${sanitizer})
  endforeach()
endforeach()
add_checked_program(definedness)
add_library(interposer MODULE interposer.c)

foreach(class IN ITEMS Memcheck Sanitizers Debuggers)
  string(TOLOWER ${class} name)
  add_python_test(checkers.${name} TESTS test_programs.${class})
endforeach()

add_vm_test(checkers LONG PROGRAMS ${CMAKE_CURRENT_SOURCE_DIR}/on-module)

# Some programs trace, interrupt or watch a process, whose system calls and instructions under
# Valgrind are not its own. And a checked program has no fast path.
get_directory_property(suite DIRECTORY ../verbs BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM suite verbs-fixtures verbs-binding verbs-fast_path verbs-held_peer verbs-interrupts
     verbs-staging verbs-syscalls verbs-words verbs-xrc_readers)
join_paths(verbs checked-definedness checked-correct ${suite})
add_python_test(checkers.suite TESTS test_memcheck TIMEOUT 1800
                ENVIRONMENT PROGRAMS=${verbs} TEST_DIVISOR=50)
add_python_test(checkers.suite-in-full TESTS test_memcheck TIMEOUT 1800
                CONFIGURATIONS long ENVIRONMENT PROGRAMS=${verbs})
