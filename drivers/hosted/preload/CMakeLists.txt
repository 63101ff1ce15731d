# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_subdirectory(memory)

add_library(softhca-preload MODULE
  core/descriptor.c core/interpose.c core/private_fd.c core/signals.c
  client/attach.c client/device.c client/exchange.c client/scenario.c client/session.c
  copy/cookie.c copy/copier.c copy/copy.c copy/own_memory.c copy/peer_files.c copy/sandbox.c
  files/cm.c files/cm_ids.c files/command.c files/events.c files/memlock.c files/method.c
  files/mmap.c files/umad.c files/uverbs.c
  libc/credentials.c libc/files.c libc/listings.c libc/paths.c libc/pci_listing.c libc/redirect.c
  libc/sanitizer.c
  ${PROJECT_SOURCE_DIR}/util/table.c)
target_include_directories(softhca-preload PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(softhca-preload PRIVATE shca_preload_memory shca_hosted ${CMAKE_DL_LIBS})
# A wrapper's address is the library's own, even if the program defines that name too.
target_link_options(softhca-preload PRIVATE LINKER:-Bsymbolic-functions
                    LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(softhca-preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR})

# It must load under musl, which has neither glibc's fortified functions nor the sanitizers'.
add_library(softhca-filter MODULE filter.c ../ipc/executable.c)
target_compile_options(softhca-filter PRIVATE -U_FORTIFY_SOURCE -Wp,-U_FORTIFY_SOURCE -fno-sanitize=all)
target_link_options(softhca-filter PRIVATE -fno-sanitize=all
                    LINKER:--filter,$<TARGET_FILE_NAME:softhca-preload>)
set_target_properties(softhca-filter PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR}
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH ${SOFTHCA_ORIGIN})
add_dependencies(softhca-filter softhca-preload)
