# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(releases-extension MODULE extension.c)
target_link_libraries(releases-extension PRIVATE test-support)
set_target_properties(releases-extension PROPERTIES PREFIX "" OUTPUT_NAME extension)

add_python_test(releases.copies TESTS test_copies)
