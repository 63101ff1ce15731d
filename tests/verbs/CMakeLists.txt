# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(verbs-fixtures STATIC holds.c hub.c tracer.c)
target_link_libraries(verbs-fixtures PUBLIC test-support rt)

# Further arguments go to softhca_add_test().
function(add_verbs_test subject)
  add_executable(verbs-${subject} ${subject}.c)
  set_target_properties(verbs-${subject} PROPERTIES OUTPUT_NAME ${subject})
  target_link_libraries(verbs-${subject} PRIVATE verbs-fixtures)
  softhca_add_test(NAME verbs.${subject} TARGET verbs-${subject} ${ARGN})
endfunction()

foreach(subject atomic_write atomics binding wr_ex capacity channels datagrams descriptors
                detaching device domains draining events extended_cq flushing held_peer interrupts
                lifetime lists multicast opcodes ordering key_cache protection queues registration
                reregistration resizing retries revocation sharing staging states survival
                unsupported windows words xrc xrc_readers)
  add_verbs_test(${subject})
endforeach()
add_verbs_test(fast_path)
add_verbs_test(syscalls MODES map)
