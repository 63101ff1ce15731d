# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(check ${SYSTEM_PYTHON} -B ${here}/check.py ${here}/skips.txt)

foreach(mode map copy)
  add_test(NAME pyverbs.${mode}
           COMMAND ${here}/isolate $<TARGET_FILE:softhca> run --private --memory ${mode} --
                   ${check} --minimum 108)
  set_tests_properties(pyverbs.${mode} PROPERTIES TIMEOUT 300)
endforeach()

add_test(NAME vm.pyverbs
         COMMAND ${PROJECT_SOURCE_DIR}/tests/vm/run --build ${PROJECT_BINARY_DIR} --
                 ${check} ${here}/module-skips.txt --minimum 97)
set_tests_properties(vm.pyverbs PROPERTIES LABELS vm PROCESSORS 2 TIMEOUT 1500)
