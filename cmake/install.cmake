# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What "cmake --install" puts where. No installed file holds the prefix, so the tree can be moved.

# The provider, its loaders, and the links through which a libibverbs of the same prefix finds them.
install(TARGETS shca_provider shca_loader shca_unsupported_loader softhca-finding
        DESTINATION ${SOFTHCA_INSTALL_DIR} COMPONENT provider)
get_property(loader_links GLOBAL PROPERTY SOFTHCA_LOADER_LINKS)
install(FILES ${loader_links} DESTINATION ${SOFTHCA_INSTALL_DIR} COMPONENT provider)

get_property(loaders GLOBAL PROPERTY SOFTHCA_LOADERS)
set(plugins ${PROJECT_BINARY_DIR}/lib/libibverbs)
file(MAKE_DIRECTORY ${plugins})
foreach(name IN LISTS loaders ITEMS libsofthca-provider.so)
  file(CREATE_LINK ../softhca/${name} ${plugins}/${name} SYMBOLIC)
  install(FILES ${plugins}/${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/libibverbs
          COMPONENT provider)
endforeach()

# The prefix /usr has its configuration in /etc, but "--prefix" may still name another.
install(CODE "
  set(configuration [[${CMAKE_INSTALL_FULL_SYSCONFDIR}]])
  if(NOT CMAKE_INSTALL_PREFIX STREQUAL [[${CMAKE_INSTALL_PREFIX}]])
    get_filename_component(configuration [[${CMAKE_INSTALL_SYSCONFDIR}]] ABSOLUTE
                           BASE_DIR \"\${CMAKE_INSTALL_PREFIX}/\")
  endif()
  file(INSTALL [[${PROJECT_SOURCE_DIR}/providers/softhca/softhca.driver]]
       DESTINATION \"\${configuration}/libibverbs.d\")" COMPONENT provider)
install(FILES man/softhca.7 DESTINATION ${CMAKE_INSTALL_MANDIR}/man7 COMPONENT provider)

set_target_properties(softhca softhca-capture softhca-finding softhcad PROPERTIES
  INSTALL_RPATH "${SOFTHCA_PROGRAM_RPATH}")
install(TARGETS softhca DESTINATION ${CMAKE_INSTALL_BINDIR} COMPONENT command)
install(TARGETS softhca-capture softhca-filter softhca-preload softhca-standby softhcad
        DESTINATION ${SOFTHCA_INSTALL_DIR} COMPONENT command)
install(FILES man/softhca.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT command)
install(FILES tools/completion.bash RENAME softhca
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT command)

install(FILES CHANGELOG.md README.md
        DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT documentation)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT documentation)
install(FILES COPYING DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT licences)
install(DIRECTORY LICENSES DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT licences)

# The module's sources, as DKMS wants them.
set(sources src/softhca-${PROJECT_VERSION})
configure_file(drivers/linux/dkms.conf.in dkms.conf @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/dkms.conf DESTINATION ${sources} COMPONENT module)
foreach(directory kernel-abi util transport drivers/common drivers/linux)
  install(DIRECTORY ${directory}/ DESTINATION ${sources}/${directory} COMPONENT module
          FILES_MATCHING PATTERN "*.[ch]" PATTERN Kbuild PATTERN "*.mod.c" EXCLUDE)
endforeach()
