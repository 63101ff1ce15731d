# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# Builds a loader under the suffix of one private ABI, with links to it for the others.
function(add_loader target abi)
  add_library(${target} MODULE ../loader.c)
  target_link_libraries(${target} PRIVATE shca_provider)
  # The name makes the two loaders differ, so that no packaging tool joins them by a hard link.
  # Distributions want libc named too.
  target_link_options(${target} PRIVATE LINKER:-soname,libsofthca-rdmav${abi}.so
                      LINKER:--no-as-needed)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME softhca-rdmav${abi}
    LIBRARY_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR}
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH ${SOFTHCA_ORIGIN})
  file(MAKE_DIRECTORY ${SOFTHCA_LIB_DIR})
  set_property(GLOBAL APPEND PROPERTY SOFTHCA_LOADERS libsofthca-rdmav${abi}.so)
  foreach(other ${ARGN})
    set(link libsofthca-rdmav${other}.so)
    file(CREATE_LINK libsofthca-rdmav${abi}.so ${SOFTHCA_LIB_DIR}/${link} SYMBOLIC)
    set_property(GLOBAL APPEND PROPERTY SOFTHCA_LOADERS ${link})
    set_property(GLOBAL APPEND PROPERTY SOFTHCA_LOADER_LINKS ${SOFTHCA_LIB_DIR}/${link})
  endforeach()
endfunction()

add_loader(shca_loader 34 57 59 64 65)

# Other releases run our code only to hear that they are not supported. They never call back to
# have their loader closed, so it has to be another file.
set(unsupported_abis 16 17 18 19 20 21 22)
foreach(abi RANGE 66 89)
  list(APPEND unsupported_abis ${abi})
endforeach()
add_loader(shca_unsupported_loader 25 ${unsupported_abis})
add_dependencies(shca_loader shca_unsupported_loader)

set(SOFTHCA_RDMA_CORE_SOURCES "" CACHE STRING
    "Source trees of rdma-core, separated by ';', to check our declarations against")
if(SOFTHCA_RDMA_CORE_SOURCES)
  include(check.cmake)
endif()
