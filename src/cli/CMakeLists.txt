find_package(CLI11 2 QUIET)
if(NOT CLI11_FOUND)
  clfit_leave_out("the clfit command" "CLI11 was not found")
  return()
endif()

add_executable(clfit_tool
  accel_board_command.cpp
  accel_command.cpp
  bash_completion.cpp
  blur_command.cpp
  check_command.cpp
  describe_command.cpp
  devices_command.cpp
  explain_command.cpp
  file_names.cpp
  explanations.cpp
  gemm_command.cpp
  job.cpp
  man_page.cpp
  outline.cpp
  past_run.cpp
  print_result.cpp
  program_command.cpp
  progress_bar.cpp
  ranks.cpp
  results.cpp
  run_arguments.cpp
  run_command.cpp
  run_flags.cpp
  run_values.cpp
  spmv_command.cpp
  standard_streams.cpp
  tune_command.cpp
  usage.cpp
  watchdog.cpp
  main.cpp)
set_target_properties(clfit_tool PROPERTIES OUTPUT_NAME clfit)
# The top floor sees every room.
target_include_directories(clfit_tool PRIVATE ${PROJECT_SOURCE_DIR}/src)
# Nothing here is hot, and CLI11 takes three times as long to compile at -O3.
target_compile_options(clfit_tool PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_libraries(clfit_tool PRIVATE
  clfit_accel
  $<TARGET_NAME_IF_EXISTS:clfit_board>
  clfit_cluster
  clfit_image
  clfit_io
  clfit_layer
  clfit_kernel
  clfit_ops
  clfit_process
  clfit_source
  CLI11::CLI11
  ${CMAKE_DL_LIBS})
clfit_embed(clfit_tool explanations.txt)
if(TARGET clfit_mpi_plugin)
  add_dependencies(clfit_tool clfit_mpi_plugin)
endif()
if(TARGET clfit_check_layer)
  add_dependencies(clfit_tool clfit_check_layer clfit_check_loader)
endif()
