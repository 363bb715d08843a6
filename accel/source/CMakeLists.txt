clfit_sources(sources . EXCEPT runner)
add_library(clfit_source_units STATIC ${sources})
target_link_libraries(clfit_source_units PUBLIC clfit_board)

# The accel program finds it in its own folder, in the build tree and once installed.
clfit_sources(sources runner)
add_executable(clfit_source_runner ${sources})
target_include_directories(clfit_source_runner PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(clfit_source_runner PRIVATE clfit_internal)
set_target_properties(clfit_source_runner PROPERTIES
  OUTPUT_NAME source-runner RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/clfit)
