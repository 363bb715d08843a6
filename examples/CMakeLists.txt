# Each example links the library as a user's program does, checks its own result, and is run by the tests.
set(examples conjugate_gradient histogram matrix_product matrix_strips row_filter stencil_loop strips strips_in_lockstep structs)

foreach(example IN LISTS examples)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE clfit::clfit)
  target_compile_definitions(example_${example} PRIVATE KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels/")
  # Their own loops are short, and they build twice as fast.
  target_compile_options(example_${example} PRIVATE $<$<CONFIG:Release>:-O1>)
  set_target_properties(example_${example} PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  if(CLFIT_BUILD_TESTS)
    add_test(NAME example.${example} COMMAND example_${example})
    set_tests_properties(example.${example} PROPERTIES LABELS example TIMEOUT 300)
  endif()
endforeach()

# More than 2 GiB, on a device whose real allocation limit is 256 MiB. Unoptimised, that would take minutes.
if(CLFIT_BUILD_TESTS AND NOT CLFIT_SANITIZE)
  foreach(example IN ITEMS strips strips_in_lockstep)
    add_test(NAME example.${example}.large COMMAND example_${example} 2400)
    set_tests_properties(example.${example}.large PROPERTIES LABELS example TIMEOUT 300 RESOURCE_LOCK much_memory
      ENVIRONMENT "POCL_MEMORY_LIMIT=1;CLFIT_DEVICE=pocl")
  endforeach()
endif()
add_subdirectory(accel)
