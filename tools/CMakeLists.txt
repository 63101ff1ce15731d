# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(softhca control.c env.c environment.c fabric_option.c main.c output.c quantity.c run.c status.c)
target_link_libraries(softhca PRIVATE shca_hosted PkgConfig::JANSSON)
set_target_properties(softhca PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTHCA_BIN_DIR})
add_dependencies(softhca softhca-preload softhcad shca_loader)
