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
