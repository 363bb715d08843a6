find_package(CLI11 2 QUIET)
if(NOT CLI11_FOUND)
  clfit_leave_out("the clfit command" "CLI11 was not found")
  return()
endif()

clfit_sources(sources .)
add_executable(clfit_tool ${sources})
set_target_properties(clfit_tool PROPERTIES OUTPUT_NAME clfit)
target_include_directories(clfit_tool PRIVATE ${PROJECT_SOURCE_DIR}/apps)
# Nothing here is hot, and CLI11 takes three times as long to compile at -O3.
target_compile_options(clfit_tool PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_libraries(clfit_tool PRIVATE
  clfit_accel
  $<TARGET_NAME_IF_EXISTS:clfit_board>
  clfit_layer
  clfit_internal
  CLI11::CLI11
  ${CMAKE_DL_LIBS})
clfit_embed(clfit_tool explanations.txt)
if(TARGET clfit_mpi_plugin)
  add_dependencies(clfit_tool clfit_mpi_plugin)
endif()
if(TARGET clfit_check_layer)
  add_dependencies(clfit_tool clfit_check_layer clfit_check_loader)
endif()
