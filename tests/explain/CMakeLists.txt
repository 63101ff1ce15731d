# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What both drivers must say. tests/module runs it too.
add_library(explain-suite STATIC failures.c refusals.c transcript.c)
target_link_libraries(explain-suite PUBLIC test-support)

add_executable(explain-hosted hosted.c)
target_link_libraries(explain-hosted PRIVATE explain-suite test-cm-fixture)
softhca_add_test(NAME explain.lines TARGET explain-hosted)

add_executable(explain-mistakes mistakes.c)
set_target_properties(explain-mistakes PROPERTIES OUTPUT_NAME mistakes)
target_link_libraries(explain-mistakes PRIVATE test-support)

add_python_test(explain.command TESTS test_explain)
