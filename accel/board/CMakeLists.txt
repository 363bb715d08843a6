if(NOT TARGET scheduler_rv32)
  clfit_leave_out("the simulated board" "it needs a RISC-V GCC")
  return()
endif()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(image ${PROJECT_BINARY_DIR}/firmware/scheduler.bin)
add_custom_command(OUTPUT ${generated}/firmware_image.cpp
  COMMAND ${CMAKE_COMMAND} -DIMAGE=${image} -DOUTPUT=${generated}/firmware_image.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/EmbedImage.cmake
  DEPENDS ${image} EmbedImage.cmake VERBATIM)

add_library(clfit_firmware_image STATIC ${generated}/firmware_image.cpp)
add_dependencies(clfit_firmware_image scheduler_rv32)
set_target_properties(clfit_firmware_image PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)

clfit_sources(sources .)
add_library(clfit_board STATIC ${sources})
target_link_libraries(clfit_board PUBLIC clfit_accel PRIVATE clfit_firmware_image pugixml::pugixml ${CMAKE_DL_LIBS})
# This C++ is compiled at run time, with what Verilator makes of the user's Verilog.
file(GLOB glue CONFIGURE_DEPENDS rtl/glue/*)
clfit_embed(clfit_board ${glue})

# The redirecting library, in `folder`. It is loaded into other programs, so it is never sanitized.
function(clfit_memory_redirect target folder)
  add_library(${target} MODULE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/memory_redirect.c)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder} UNITY_BUILD OFF)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

# The accel program finds it in its own folder, in the build tree and once installed.
clfit_memory_redirect(clfit_memory_redirect ${PROJECT_BINARY_DIR}/lib/clfit)
target_compile_definitions(clfit_board INTERFACE
  CLFIT_MEMORY_REDIRECT="$<TARGET_FILE_NAME:clfit_memory_redirect>")
add_dependencies(clfit_board clfit_memory_redirect)
