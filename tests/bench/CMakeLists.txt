if(NOT CLFIT_BUILD_BENCH)
  return()
endif()

# A library for LD_PRELOAD under which every launch succeeds and no kernel runs.
add_library(idle_device MODULE idle_device.cpp)
target_link_libraries(idle_device PRIVATE OpenCL::OpenCL)
set_target_properties(idle_device PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

clfit_pytest(bench.small test_bench.py LABEL bench)
