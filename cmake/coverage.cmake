# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
option(SOFTHCA_COVERAGE "Count the lines and branches that run, as ./dev coverage does" OFF)
if(SOFTHCA_COVERAGE)
  # More optimisation would merge branches.
  add_compile_options(--coverage -fprofile-update=atomic -Og)
  add_compile_definitions(SHCA_COVERAGE)
  add_link_options(--coverage)
endif()
