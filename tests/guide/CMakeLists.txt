# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(my-test my_test.c)
target_link_libraries(my-test PRIVATE test-support)
add_python_test(guide TESTS test_guide)
add_python_test(guide.links TESTS test_links)
