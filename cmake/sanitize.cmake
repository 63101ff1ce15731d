# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
set(SOFTHCA_SANITIZE "" CACHE STRING "Build everything with -fsanitize=this, as ./dev sanitize does")
if(NOT SOFTHCA_SANITIZE)
  return()
endif()

set(flags -fsanitize=${SOFTHCA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
if(SOFTHCA_SANITIZE MATCHES thread)
  # It does not model fences. Ours order memory that other processes write, which it cannot see.
  list(APPEND flags -Wno-tsan)
endif()
add_compile_options(${flags})
add_link_options(${flags})

# Any user's daemon may have something to report.
set(SOFTHCA_REPORTS ${PROJECT_BINARY_DIR}/reports)
file(MAKE_DIRECTORY ${SOFTHCA_REPORTS})
execute_process(COMMAND chmod 1777 ${SOFTHCA_REPORTS})
configure_file(${CMAKE_CURRENT_LIST_DIR}/daemon_options.c.in daemon_options.c @ONLY)
set(SOFTHCA_DAEMON_OPTIONS ${PROJECT_BINARY_DIR}/daemon_options.c)
