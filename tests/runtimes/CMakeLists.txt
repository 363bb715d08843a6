# Tests of the habits in which real OpenCL runtimes differ from PoCL.

# A loader layer that gives PoCL those habits.
add_library(mock_runtimes MODULE mock_runtimes.cpp mock_xrt.cpp)
target_link_libraries(mock_runtimes PRIVATE clfit_opencl_headers)
set_target_properties(mock_runtimes PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

clfit_test(runtimes SOURCES fpga_test.cpp gpu_test.cpp)
target_compile_definitions(runtimes_test PRIVATE MOCK_RUNTIMES_LAYER="$<TARGET_FILE:mock_runtimes>")
add_dependencies(runtimes_test mock_runtimes)

clfit_pytest(runtimes.command test_command.py LABEL runtimes)
