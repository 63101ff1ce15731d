# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(property
  compare.c main.c objects.c paths.c reference_keys.c reference_qp.c reference_requester.c
  reference_responder.c requests.c sequence.c states.c)
target_link_libraries(property PRIVATE test-support ${CMAKE_DL_LIBS})
softhca_add_test(NAME property TARGET property)
