# Builds a program of 0.1.0 as a user does: against the public headers alone, and without clfit's warnings.
function(clfit_released_program name)
  list(TRANSFORM ARGN PREPEND 0.1.0/ OUTPUT_VARIABLE sources)
  add_executable(released_${name} ${sources})
  target_link_libraries(released_${name} PRIVATE clfit::clfit)
  target_include_directories(released_${name} PRIVATE 0.1.0)
  target_compile_definitions(released_${name} PRIVATE KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/0.1.0/examples/kernels/")
  set_target_properties(released_${name} PROPERTIES OUTPUT_NAME ${name} COMPILE_OPTIONS "" EXPORT_COMPILE_COMMANDS OFF
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/released)
endfunction()

foreach(example IN ITEMS conjugate_gradient histogram matrix_product row_filter stencil_loop strips strips_in_lockstep structs)
  clfit_released_program(${example} examples/${example}.cpp)
  add_test(NAME compatibility.example.${example} COMMAND released_${example})
  set_tests_properties(compatibility.example.${example} PROPERTIES LABELS compatibility TIMEOUT 300)
endforeach()
# It is only built, since it needs PoCL's almaif driver to run. accel/host.cpp does not use the library.
clfit_released_program(accel_stream examples/accel/stream.cpp)
clfit_released_program(blocks manual/blocks.cpp manual/reference.cpp)

foreach(name IN ITEMS manual records stored_files)
  if(CLFIT_VERILATOR AND CLFIT_RISCV_CXX)
    clfit_pytest(compatibility.${name} test_${name}.py LABEL compatibility)
  else()
    clfit_missing_test(compatibility.${name} "it needs the simulated board" compatibility)
  endif()
endforeach()
