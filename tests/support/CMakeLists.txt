# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_package(Threads REQUIRED)

add_library(test-support STATIC endpoint.c filter.c harness.c hosts.c peer.c process.c random.c span.c
            traffic.c wait.c window.c)
target_link_libraries(test-support PUBLIC PkgConfig::CMOCKA PkgConfig::IBVERBS Threads::Threads)

# softhca_add_test(NAME name TARGET executable [MODES mode...] [TIMEOUT seconds])
#
# Runs the executable on a fabric of its own, as the test "name.mode", once for each memory mode.
# The modes default to map and copy.
function(softhca_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 ARG "" "NAME;TARGET;TIMEOUT" "MODES")
  if(NOT ARG_MODES)
    set(ARG_MODES map copy)
  endif()
  if(NOT ARG_TIMEOUT)
    set(ARG_TIMEOUT 180)
  endif()
  foreach(mode IN LISTS ARG_MODES)
    add_test(NAME ${ARG_NAME}.${mode}
             COMMAND softhca run --private --memory ${mode} -- $<TARGET_FILE:${ARG_TARGET}>)
    set_tests_properties(${ARG_NAME}.${mode} PROPERTIES TIMEOUT ${ARG_TIMEOUT})
  endforeach()
endfunction()
