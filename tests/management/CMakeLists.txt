# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(management-fixture OBJECT manager.c)
target_link_libraries(management-fixture PUBLIC wire-simulation)

add_simulations(management management-fixture agents ports traffic)
