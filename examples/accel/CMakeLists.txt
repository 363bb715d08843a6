# These need a board, so only the tests of clfit accel run them.
foreach(example IN ITEMS host stream)
  add_executable(example_accel_${example} ${example}.cpp)
  set_target_properties(example_accel_${example} PROPERTIES
    OUTPUT_NAME accel_${example} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
target_link_libraries(example_accel_host PRIVATE OpenCL::OpenCL)
target_link_libraries(example_accel_stream PRIVATE clfit::clfit)
