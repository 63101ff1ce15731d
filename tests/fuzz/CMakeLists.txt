# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The fuzzers need clang and instrumented code, so `run` builds them in a tree of their own.
set(daemon_fuzzers uverbs methods cm mad control umad)
set(model_fuzzers agents memory packets)

add_library(fuzz-model OBJECT actions.c host.c stage.c)
foreach(name IN LISTS model_fuzzers)
  add_library(fuzz-model-${name} OBJECT ${name}.c)
endforeach()
add_library(fuzz-script OBJECT cm_calls.c daemon.c edit.c script.c verbs.c)
get_target_property(libraries softhcad LINK_LIBRARIES)
target_link_libraries(fuzz-script PUBLIC ${libraries} PkgConfig::IBVERBS)
foreach(name IN LISTS daemon_fuzzers)
  add_library(fuzz-script-${name} OBJECT ${name}.c)
  target_link_libraries(fuzz-script-${name} PUBLIC fuzz-script)
endforeach()

if(NOT SOFTHCA_FUZZERS)
  add_test(NAME fuzz.build COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} build)
  set_tests_properties(fuzz.build PROPERTIES FIXTURES_SETUP fuzzers PROCESSORS 2 TIMEOUT 600)
  foreach(name IN LISTS daemon_fuzzers model_fuzzers)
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
  add_executable(fuzz-${name})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(fuzzers fuzz-${name})
endfunction()
add_custom_target(fuzzers)

foreach(name IN LISTS model_fuzzers)
  add_fuzzer(${name})
  target_link_libraries(fuzz-${name} PRIVATE fuzz-model-${name} fuzz-model shca_model)
  target_link_options(fuzz-${name} PRIVATE LINKER:--wrap=shca_block_alloc)
endforeach()

get_target_property(directory softhcad SOURCE_DIR)
target_sources(fuzz-packets PRIVATE ${directory}/core/sockaddr.c ${directory}/packet/packet.c
                                    ${directory}/roce/receive.c)
target_link_libraries(fuzz-packets PRIVATE PkgConfig::LIBDEFLATE PkgConfig::ZLIB)
target_link_options(fuzz-packets PRIVATE LINKER:--wrap=recvmmsg)

get_target_property(sources softhcad SOURCES)
list(REMOVE_ITEM sources server/main.c)
list(TRANSFORM sources PREPEND ${directory}/ REGEX "^[^/]")
add_library(fuzz-daemon OBJECT ${sources})
target_link_libraries(fuzz-daemon PUBLIC ${libraries} PkgConfig::IBVERBS)
foreach(writer shca_sysfs_publish shca_sysfs_set_counter shca_sysfs_set_gid
               shca_sysfs_set_interface shca_sysfs_update_port)
  target_link_options(fuzz-daemon INTERFACE
                      LINKER:--wrap=${writer},--defsym=__wrap_${writer}=write_no_sysfs)
endforeach()
foreach(name IN LISTS daemon_fuzzers)
  add_fuzzer(${name})
  target_link_libraries(fuzz-${name} PRIVATE fuzz-script-${name} fuzz-script fuzz-daemon)
endforeach()
target_link_options(fuzz-mad PRIVATE LINKER:--wrap=shca_mad_transmit,--wrap=shca_cm_decode)
