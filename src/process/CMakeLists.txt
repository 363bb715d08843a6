add_library(clfit_process STATIC child.cpp descendants.cpp environment.cpp exec.cpp program_files.cpp signal_forwarder.cpp signals.cpp)
target_link_libraries(clfit_process PUBLIC clfit_internal)

# It starts with every checked program, so it is never sanitized and loads no more than the C library.
add_executable(clfit_signal_witness signal_witness.cpp)
target_include_directories(clfit_signal_witness PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(clfit_signal_witness PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(clfit_signal_witness PRIVATE -fno-sanitize=all LINKER:--as-needed)
# The command finds it by one relative path, in the build tree and once installed.
set_target_properties(clfit_signal_witness PROPERTIES
  OUTPUT_NAME signal_witness RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/clfit)
add_dependencies(clfit_process clfit_signal_witness)
