clfit_test(launch)
clfit_test_under_oclgrind(launch "GeneratedKernels.*:Slicing.*:Strips.*:Structs.*:Traps.*")
clfit_pytest(launch.old_journals test_old_journals.py LABEL launch)

function(clfit_expect_compile_error mistake message)
  add_test(NAME launch.compile_error.${mistake}
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${mistake} -I${PROJECT_SOURCE_DIR}/include
                   ${CMAKE_CURRENT_SOURCE_DIR}/compile_errors.cpp)
  set_tests_properties(launch.compile_error.${mistake} PROPERTIES LABELS launch PASS_REGULAR_EXPRESSION "error: [^\n]*${message}")
endfunction()
clfit_expect_compile_error(BITS "pass a contiguous host array")
clfit_expect_compile_error(NESTED "flatten an array of vectors")
clfit_expect_compile_error(UNPROVEN "do not show that this array is contiguous")
clfit_expect_compile_error(LIST "end with its statement")
clfit_expect_compile_error(CONST_VIEW "an output cannot be const")
