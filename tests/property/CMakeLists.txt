# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(property
  builders.c compare.c main.c objects.c paths.c reference_keys.c reference_qp.c reference_requester.c
  reference_responder.c reference_wire.c requests.c sequence.c states.c wire.c)
target_link_libraries(property PRIVATE test-support ${CMAKE_DL_LIBS})
target_compile_definitions(property PRIVATE SOFTHCA="$<TARGET_FILE:softhca>")
softhca_add_test(NAME property TARGET property)

foreach(link shaped lossy)
  add_test(NAME property.${link} COMMAND softhca run --private -- $<TARGET_FILE:property> ${link})
  set_tests_properties(property.${link} PROPERTIES TIMEOUT 180)
endforeach()
