clfit_test(kernel SOURCES aliases_test.cpp changed_arrays_test.cpp host_arrays_test.cpp kernel_api_test.cpp
                          slicing_property_test.cpp strips_test.cpp structs_test.cpp
           USES clfit_kernel)
clfit_test_under_oclgrind(kernel "Slicing.*:Strips.*:Structs.*")

function(clfit_expect_compile_error mistake message)
  add_test(NAME kernel.compile_error.${mistake}
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${mistake} -I${PROJECT_SOURCE_DIR}/include
                   ${CMAKE_CURRENT_SOURCE_DIR}/compile_errors.cpp)
  set_tests_properties(kernel.compile_error.${mistake} PROPERTIES LABELS kernel PASS_REGULAR_EXPRESSION "error: [^\n]*${message}")
endfunction()
clfit_expect_compile_error(BITS "pass a contiguous host array")
clfit_expect_compile_error(NESTED "flatten an array of vectors")
clfit_expect_compile_error(UNPROVEN "do not show that this array is contiguous")
clfit_expect_compile_error(LIST "end with its statement")
