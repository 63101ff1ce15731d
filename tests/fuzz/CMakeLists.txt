# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The fuzzers need clang and instrumented code, so `run` builds them in a tree of their own.
set(daemon_fuzzers)

add_library(fuzz-model OBJECT host.c memory.c stage.c)

if(NOT SOFTHCA_FUZZERS)
  add_test(NAME fuzz.build COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} build)
  set_tests_properties(fuzz.build PROPERTIES FIXTURES_SETUP fuzzers PROCESSORS 2 TIMEOUT 600)
  foreach(name IN LISTS daemon_fuzzers ITEMS memory)
    add_test(NAME fuzz.${name}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} short ${name})
    set_tests_properties(fuzz.${name} PROPERTIES FIXTURES_REQUIRED fuzzers TIMEOUT 300)
  endforeach()
  return()
endif()

# Walking tables would take most of the time, and tell the fuzzer nothing.
set_source_files_properties(${PROJECT_SOURCE_DIR}/util/table.c TARGET_DIRECTORY shca_model
                            PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=fuzzer-no-link")

function(add_fuzzer name)
  add_executable(fuzz-${name} ${ARGN})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(fuzzers fuzz-${name})
endfunction()
add_custom_target(fuzzers)

add_fuzzer(memory)
target_link_libraries(fuzz-memory PRIVATE fuzz-model shca_model)
target_link_options(fuzz-memory PRIVATE LINKER:--wrap=shca_block_alloc)
