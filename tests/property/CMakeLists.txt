# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(sequences OBJECT
  builders.c compare.c main.c objects.c paths.c reference_keys.c reference_qp.c
  reference_requester.c reference_responder.c reference_wire.c requests.c sequence.c states.c wire.c)
target_link_libraries(sequences PUBLIC test-support ${CMAKE_DL_LIBS})
target_compile_definitions(sequences PRIVATE SOFTHCA="$<TARGET_FILE:softhca>")

add_executable(property)
target_link_libraries(property PRIVATE sequences)
softhca_add_test(NAME property TARGET property)

foreach(link shaped lossy)
  add_test(NAME property.${link} COMMAND softhca run --private -- $<TARGET_FILE:property> ${link})
  set_tests_properties(property.${link} PROPERTIES TIMEOUT 180)
endforeach()

# The provider checks the buffers of a program that has AddressSanitizer's runtime, and so gives it
# no fast path. The same sequences then take the direct path by way of the send queue.
if(NOT SOFTHCA_SANITIZE)
  add_executable(property-queued)
  target_link_libraries(property-queued PRIVATE sequences)
  target_link_options(property-queued PRIVATE -fsanitize=address)
  foreach(mode map copy)
    # gcc 12's runtime cannot cope with as much address randomisation as some kernels have.
    add_test(NAME property.queued.${mode} COMMAND softhca run --private --memory ${mode} --
             setarch --addr-no-randomize $<TARGET_FILE:property-queued>)
    set_tests_properties(property.queued.${mode} PROPERTIES TIMEOUT 180 ENVIRONMENT TEST_FILTER=DIRECT)
  endforeach()
endif()
