# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_subdirectory(memory)

add_library(softhca-preload MODULE
  attach.c cm_file.c cm_ids.c command.c copy.c critical.c descriptor.c device.c event_file.c
  landmark.c libc_files.c libc_listings.c libc_paths.c pci_listing.c
  copier.c interpose.c libc_credentials.c own_memory.c
  mapping.c memlock.c method.c outlet.c peer_files.c private_fd.c
  redirect.c sandbox.c sanitizer.c scenario.c session.c device_paths.c umad_file.c
  ${PROJECT_SOURCE_DIR}/util/table.c)
target_include_directories(softhca-preload PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(softhca-preload PRIVATE shca_preload_memory shca_hosted ${CMAKE_DL_LIBS})
# A wrapper's address is the library's own, even if the program defines that name too.
target_link_options(softhca-preload PRIVATE LINKER:-Bsymbolic-functions
                    LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(softhca-preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR})

# It must load under musl, which has neither glibc's fortified functions nor the sanitizers'.
add_library(softhca-filter MODULE filter.c ../executable.c)
target_compile_options(softhca-filter PRIVATE -U_FORTIFY_SOURCE -Wp,-U_FORTIFY_SOURCE -fno-sanitize=all)
target_link_options(softhca-filter PRIVATE -fno-sanitize=all
                    LINKER:--filter,$<TARGET_FILE_NAME:softhca-preload>)
set_target_properties(softhca-filter PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR}
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH ${SOFTHCA_ORIGIN})
add_dependencies(softhca-filter softhca-preload)
