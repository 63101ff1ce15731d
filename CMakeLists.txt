# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
cmake_minimum_required(VERSION 3.18)

file(STRINGS util/version.h version REGEX "^#define SHCA_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(softhca VERSION ${version} LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(SOFTHCA_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
set(SOFTHCA_INSTALL_DIR ${CMAKE_INSTALL_LIBDIR}/softhca)
set(SOFTHCA_PROGRAM_RPATH "" CACHE STRING "Where the installed programs look for libraries first")

# The command runs from the build tree too.
set(SOFTHCA_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(SOFTHCA_LIB_DIR ${PROJECT_BINARY_DIR}/lib/softhca)
# glibc reads past the end of a shorter string, which Valgrind would report to our users.
set(SOFTHCA_ORIGIN $ORIGIN/././././././././././././.)

add_compile_definitions(_GNU_SOURCE SHCA_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wshadow -Wmissing-prototypes
                    -Wstrict-prototypes -Wformat=2 -Wundef -Wvla -fno-strict-aliasing
                    $<$<BOOL:${SOFTHCA_WERROR}>:-Werror>)
add_link_options(LINKER:-z,relro,-z,now LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR})
include(cmake/coverage.cmake)
include(cmake/sanitize.cmake)

find_package(PkgConfig REQUIRED)
pkg_check_modules(IBVERBS REQUIRED IMPORTED_TARGET libibverbs)

add_subdirectory(providers/softhca)
add_subdirectory(drivers/common)
add_subdirectory(drivers/hosted)
target_sources(softhcad PRIVATE ${SOFTHCA_DAEMON_OPTIONS})
add_subdirectory(tools)
include(cmake/install.cmake)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
