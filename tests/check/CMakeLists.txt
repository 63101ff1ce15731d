# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(mistakes mistakes.c)
# Each mistake is to keep its frame.
target_compile_options(mistakes PRIVATE -fno-optimize-sibling-calls)
target_link_libraries(mistakes PRIVATE test-support)
add_python_test(check.mistakes TESTS test_mistakes ENVIRONMENT MISTAKES=$<TARGET_FILE:mistakes>)
add_vm_test(check PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/on-module)
configure_file(on-module on-module COPYONLY)
