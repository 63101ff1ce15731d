# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Some tests go round the provider, and borrow its way of calling the driver.
add_library(module-fixtures STATIC apart.c identity.c inspect.c kernel_end.c region.c scribbler.c
            ${PROJECT_SOURCE_DIR}/providers/softhca/core/command.c)
target_link_libraries(module-fixtures PUBLIC verbs-fixtures)

foreach(subject consent detaching explain fast_regions garbage indirect isolation kernel_queues
                lustre memory pinning shares windows words)
  add_executable(module-${subject} ${subject}.c)
  set_target_properties(module-${subject} PROPERTIES OUTPUT_NAME ${subject})
  target_link_libraries(module-${subject} PRIVATE module-fixtures)
endforeach()
target_link_libraries(module-explain PRIVATE explain-suite)

set(suite module-isolation module-consent module-shares module-memory module-detaching
          module-pinning module-windows module-words module-garbage module-explain soak)
set(stock ${CMAKE_CURRENT_SOURCE_DIR}/stock)
add_vm_test(module-6.1 PROGRAMS ${suite})
add_vm_test(module-6.12 LONG OPTIONS --kernel 6.12 PROGRAMS ${suite})
add_vm_test(stock-6.1 OPTIONS --module-option adapters=2 PROGRAMS ${stock})
# "stock" leaves the module loaded with its defaults.
add_vm_test(stock-6.12 OPTIONS --kernel 6.12 --module-option adapters=2
            PROGRAMS ${stock} module-memory module-detaching module-shares verbs-device
                     verbs-opcodes)
# "storage" leaves the subnet as OpenSM has set it up.
set(kernel_suite module-kernel_queues module-fast_regions module-lustre
                 ${CMAKE_CURRENT_SOURCE_DIR}/storage)
set(storage_options --module-option adapters=2 --allow "NFSD: ")
add_vm_test(consumers-6.1 OPTIONS --consumer ${storage_options} PROGRAMS ${kernel_suite})
add_vm_test(consumers-6.12 LONG OPTIONS --kernel 6.12 --consumer ${storage_options}
            PROGRAMS ${kernel_suite})
foreach(series 6.1 6.12)
  add_vm_test(outage-${series} LONG
              OPTIONS --kernel ${series} ${storage_options} --allow "nvme[t_0-9]"
              PROGRAMS ${CMAKE_CURRENT_SOURCE_DIR}/outage)
endforeach()
set(subnet ${CMAKE_CURRENT_SOURCE_DIR}/subnet)
# IPoIB warns if a path arrives for a packet while its carrier is off, and the test takes links down.
set(subnet_options --module-option adapters=2 --allow "failed to re-queue packet, ret:2")
add_vm_test(subnet-6.1 OPTIONS ${subnet_options} PROGRAMS ${subnet})
add_vm_test(subnet-6.12 LONG OPTIONS --kernel 6.12 ${subnet_options} PROGRAMS ${subnet})
add_vm_test(indirect OPTIONS --module-option direct=N
            PROGRAMS module-indirect verbs-atomics verbs-channels verbs-datagrams verbs-opcodes
                     verbs-protection verbs-revocation verbs-windows)
