# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(test-memory-fixture STATIC fixture.c)
target_link_libraries(test-memory-fixture PUBLIC test-support)

function(add_memory_executable name)
  add_executable(test-memory-${name} ${name}.c)
  target_link_libraries(test-memory-${name} PRIVATE test-memory-fixture ${ARGN})
endfunction()

function(add_memory_test name)
  add_memory_executable(${name} ${ARGN})
  softhca_add_test(NAME memory-${name} TARGET test-memory-${name} MODES auto map copy)
endfunction()

foreach(name fork fork_init kinds lifetime limits threads)
  add_memory_test(${name})
endforeach()
set_target_properties(test-memory-limits PROPERTIES ENABLE_EXPORTS ON)

# A sanitizer has its own heap.
if(NOT SOFTHCA_SANITIZE)
  add_memory_test(ucx)
endif()

add_memory_executable(copies verbs-fixtures)
softhca_add_test(NAME memory-copies TARGET test-memory-copies MODES auto)
add_memory_executable(mailbox verbs-fixtures)
softhca_add_test(NAME memory-mailbox TARGET test-memory-mailbox MODES copy)
# Its reader and its owner must run at once.
set_tests_properties(memory-mailbox.copy PROPERTIES PROCESSORS 2)
add_memory_executable(shared verbs-fixtures)
softhca_add_test(NAME memory-shared TARGET test-memory-shared MODES auto copy)
# Few machines have huge pages to spare.
add_test(NAME vm.huge-pages
         COMMAND ${PROJECT_SOURCE_DIR}/tests/vm/run --build ${PROJECT_BINARY_DIR} --no-module --
                 sh -c "echo 4 >/proc/sys/vm/nr_hugepages && exec \"$@\"" - env TEST_FILTER=huge_*
                 $<TARGET_FILE:softhca> run --private -- $<TARGET_FILE:test-memory-shared>)
set_tests_properties(vm.huge-pages PROPERTIES LABELS vm PROCESSORS 2 TIMEOUT 1500)

add_memory_executable(deferred verbs-fixtures)
softhca_add_test(NAME memory-deferred TARGET test-memory-deferred MODES auto)

# The filter is there before the command, and so the daemon has it too.
function(add_filtered_test name filter mode target)
  add_test(NAME memory-filter.${name}
           COMMAND test-memory-copies --forbid ${filter} $<TARGET_FILE:softhca> run --private
                   --memory ${mode} -- env ${ARGN} $<TARGET_FILE:${target}>)
  set_tests_properties(memory-filter.${name} PROPERTIES TIMEOUT 180)
endfunction()

add_filtered_test(harmless others auto test-memory-copies TEST_FILTER=*is_one_call*)
add_filtered_test(lists pid-copies auto test-memory-copies TEST_FILTER=a_list_[ep]*)
add_filtered_test(ordering pid-copies copy verbs-ordering TEST_SKIP=read_does_not_pass*)
add_filtered_test(opcodes pid-copies copy verbs-opcodes)

pkg_check_modules(URING IMPORTED_TARGET liburing)
find_library(AIO_LIBRARY aio)
if(URING_FOUND AND AIO_LIBRARY)
  add_memory_test(pinning PkgConfig::URING ${AIO_LIBRARY})
else()
  add_test(NAME liburing-or-libaio-is-missing COMMAND false)
endif()

add_memory_executable(unknown_mode)
add_test(NAME memory-unknown_mode
         COMMAND softhca run --private --
                 env SOFTHCA_MEMORY=mapped $<TARGET_FILE:test-memory-unknown_mode>)
add_test(NAME memory-valgrind
         COMMAND softhca run --private --memory map --
                 env TEST_FILTER=neighbours_on_the_page_survive
                 valgrind --quiet --error-exitcode=1 $<TARGET_FILE:test-memory-kinds>)
set_tests_properties(memory-unknown_mode memory-valgrind PROPERTIES TIMEOUT 180)
