find_package(pugixml 1.11 REQUIRED)

clfit_sources(sources . EXCEPT board commands source)
add_library(clfit_accel STATIC ${sources})
target_link_libraries(clfit_accel PUBLIC clfit_firmware clfit_internal PRIVATE pugixml::pugixml)
# Nothing here is hot, and the JSON library is slow to optimise.
target_compile_options(clfit_accel PRIVATE -O0)

add_subdirectory(board)

if(NOT TARGET clfit_tool)
  return()
endif()
# The program that `clfit accel` starts. The command finds it by one relative path, in the build tree and once installed.
add_executable(clfit_accel_program commands/main.cpp commands/table_kernels.cpp)
if(TARGET clfit_board)
  add_subdirectory(source)
  target_sources(clfit_accel_program PRIVATE commands/board.cpp commands/board_client.cpp)
  target_link_libraries(clfit_accel_program PRIVATE clfit_source_units)
  add_dependencies(clfit_accel_program clfit_source_runner)
  if(TARGET clfit_board_layer)
    add_dependencies(clfit_accel_program clfit_board_layer clfit_check_loader)
  endif()
endif()
set_target_properties(clfit_accel_program PROPERTIES
  OUTPUT_NAME accel RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/clfit)
target_link_libraries(clfit_accel_program PRIVATE clfit_accel $<TARGET_NAME_IF_EXISTS:clfit_board> clfit_usage)
# It uses no part of the library that calls OpenCL, so it need not load OpenCL's loader either.
target_link_options(clfit_accel_program PRIVATE LINKER:--as-needed)
add_dependencies(clfit_tool clfit_accel_program)
