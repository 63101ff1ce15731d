# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(softhca
  control.c daemon.c descendants.c env.c environment.c explain_options.c fabric_option.c job.c
  main.c memlock_option.c node_options.c output.c quantity.c rates.c report.c run.c status.c supervise.c tree.c
  fault.c fault_names.c fault_spec.c scenario_options.c ../transport/names.c
  capture.c link.c
  doctor/checks.c doctor/doctor.c doctor/probe.c doctor/trial.c
  ../providers/softhca/rdma-core/presence.c ../providers/softhca/rdma-core/release.c)
target_include_directories(softhca PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(softhca PRIVATE shca_hosted PkgConfig::JANSSON PkgConfig::PCAP ${CMAKE_DL_LIBS})
set_target_properties(softhca PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTHCA_BIN_DIR})
add_dependencies(softhca softhca-preload softhcad shca_loader)

file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/softhca)
set_source_files_properties(tree.c PROPERTIES
  COMPILE_DEFINITIONS SHCA_INSTALLED_LIBRARIES="${libraries}")
