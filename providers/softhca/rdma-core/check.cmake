# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The target check-rdma-core, which holds our declarations to rdma-core's own headers.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_custom_target(check-rdma-core ALL)

# Gives the number that follows the last match of the pattern in the file.
function(read_number variable file pattern)
  file(STRINGS ${file} lines REGEX "${pattern}[0-9]+")
  list(GET lines -1 line)
  string(REGEX MATCH "${pattern}([0-9]+)" line "${line}")
  set(${variable} ${CMAKE_MATCH_1} PARENT_SCOPE)
endfunction()

# Lays the headers out as rdma-core's own build does.
function(stage_their_headers source directory private_abi)
  file(GLOB headers ${source}/libibverbs/*.h)
  file(COPY ${headers} ${source}/kernel-headers/rdma/ib_user_ioctl_verbs.h
       DESTINATION ${directory}/infiniband)
  file(WRITE ${directory}/config.h
       "#define IBVERBS_PABI_VERSION ${private_abi}\n#define HAVE_TYPEOF 1\n"
       "#define HAVE_STATEMENT_EXPR 1\n#define HAVE_BUILTIN_TYPES_COMPATIBLE_P 1\n")
  file(MAKE_DIRECTORY ${directory}/kernel-abi)
  execute_process(COMMAND ${Python3_EXECUTABLE} ${source}/buildlib/make_abi_structs.py
                          ${source}/kernel-headers/rdma/ib_user_verbs.h
                          ${directory}/kernel-abi/ib_user_verbs.h)
endfunction()

# Our names are rdma-core's, so they need a prefix to stand beside them.
function(stage_our_header directory)
  file(READ driver.h text)
  string(REGEX REPLACE "(struct|union) verbs_" "\\1 our_verbs_" text "${text}")
  string(REGEX REPLACE "([ *])(_?verbs_[a-z_]+|ibv_cmd_[a-z0-9_]+)\\(" "\\1our_\\2(" text "${text}")
  string(REGEX REPLACE "\t(VERBS_[A-Z_]+ =)" "\tOUR_\\1" text "${text}")
  file(WRITE ${directory}/our_driver.h "${text}")
endfunction()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS driver.h)
foreach(source IN LISTS SOFTHCA_RDMA_CORE_SOURCES)
  if(NOT IS_ABSOLUTE ${source} OR NOT EXISTS ${source}/libibverbs/driver.h)
    message(FATAL_ERROR "SOFTHCA_RDMA_CORE_SOURCES: ${source} is not the absolute path of "
                        "rdma-core's source")
  endif()
  read_number(release ${source}/CMakeLists.txt "^set.PACKAGE_VERSION \"")
  read_number(private_abi ${source}/CMakeLists.txt "^set.IBVERBS_PABI_VERSION \"")
  read_number(public_abi ${source}/libibverbs/libibverbs.map.in "^IBVERBS_1\\.")

  set(directory ${CMAKE_CURRENT_BINARY_DIR}/v${release})
  stage_their_headers(${source} ${directory} ${private_abi})
  stage_our_header(${directory})
  configure_file(check.c.in ${directory}/check.c @ONLY)

  set(target check-rdma-core-v${release})
  add_library(${target} OBJECT ${directory}/check.c)
  target_include_directories(${target} SYSTEM PRIVATE ${directory} ${source}
                             ${source}/kernel-headers)
  target_compile_options(${target} PRIVATE -Werror=cast-function-type)
  add_dependencies(check-rdma-core ${target})
endforeach()
