# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(shca_tools STATIC
  arguments.c control.c daemon.c descendants.c env.c environment.c explain_options.c fabric_option.c fault.c
  fault_names.c fault_spec.c job.c link.c memlock_option.c node_options.c output.c
  quantity.c rates.c report.c run.c scenario_options.c status.c supervise.c tree.c unreachable.c
  check_options.c findings/collection.c findings/kinds.c findings/sarif.c findings/suppressions.c
  findings/verdict.c
  doctor/checks.c doctor/doctor.c doctor/probe.c doctor/trial.c
  ../providers/softhca/rdma-core/presence.c ../providers/softhca/rdma-core/release.c
  ../transport/explain/names.c)
target_include_directories(shca_tools PUBLIC ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(shca_tools PUBLIC shca_hosted PkgConfig::JANSSON ${CMAKE_DL_LIBS})

add_executable(softhca main.c)
target_link_libraries(softhca PRIVATE shca_tools)
set_target_properties(softhca PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTHCA_BIN_DIR})
add_dependencies(softhca softhca-capture softhca-filter softhca-finding softhca-standby softhcad
                 shca_loader)

add_executable(softhca-standby standby.c ${SOFTHCA_DAEMON_OPTIONS})
target_link_libraries(softhca-standby PRIVATE shca_hosted)
set_target_properties(softhca-standby PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR})

add_executable(softhca-capture capture.c)
target_link_libraries(softhca-capture PRIVATE shca_tools PkgConfig::PCAP)
set_target_properties(softhca-capture PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR})

pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)
add_executable(softhca-finding findings/frames.c findings/main.c)
# libstdc++ demangles. Under its full name, it needs no C++ compiler to be installed.
target_link_libraries(softhca-finding PRIVATE shca_tools PkgConfig::LIBDW -l:libstdc++.so.6)
set_target_properties(softhca-finding PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR})

file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/softhca)
set_source_files_properties(tree.c PROPERTIES
  COMPILE_DEFINITIONS SHCA_INSTALLED_LIBRARIES="${libraries}")
