# The kernels in units/ that the board can have units of, each with its protocol.
set(kernels copy_bytes:hs delay:hs delay:chain filter3x3:chain vector_add:hs)

find_program(CLFIT_VERILATOR verilator)
if(CLFIT_VERILATOR)
  execute_process(COMMAND ${CLFIT_VERILATOR} --version OUTPUT_VARIABLE verilator_version)
  execute_process(COMMAND ${CLFIT_VERILATOR} --getenv VERILATOR_ROOT OUTPUT_VARIABLE verilator_root
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT verilator_version MATCHES "^Verilator [5-9]" OR NOT TARGET scheduler_rv32)
  clfit_leave_out("the simulated board" "it needs Verilator 5 and a RISC-V GCC")
  return()
endif()

# Verilator runs at configure time, so that its headers are there for linters. The models' files are
# compiled as one, since each would spend a second on Verilator's own headers.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(GLOB verilog CONFIGURE_DEPENDS units/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${verilog})
file(MAKE_DIRECTORY ${generated})
foreach(entry IN LISTS kernels)
  string(REGEX MATCH "^[^:]*" kernel ${entry})
  set(chained 0)
  if(entry MATCHES ":chain$")
    set(chained 1)
  endif()
  set(model V${kernel}_${chained})
  execute_process(
    COMMAND ${CLFIT_VERILATOR} --cc --trace -O3 -Wall -Wno-UNUSED -Wno-fatal --x-assign fast --x-initial fast
            --prefix ${model} --Mdir ${generated}/${model} -DKERNEL=${kernel} "-GCHAINED=1'b${chained}" compute_unit.v
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/units OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  # The folder may also hold files from before the last change to the Verilog.
  file(READ ${generated}/${model}/${model}_classes.mk listing)
  string(REGEX MATCHALL "\t${model}[A-Za-z0-9_]*" parts "${listing}")
  list(TRANSFORM parts REPLACE "\t(.+)" "#include \"${model}/\\1.cpp\"\n")
  list(JOIN parts "" includes)
  # Every model has a static function of this name.
  string(APPEND model_includes "#define trace_init trace_init_${model}\n${includes}#undef trace_init\n")
  string(APPEND model_headers "#include \"${model}/${model}.h\"\n")
  string(APPEND model_visits "  visit.template operator()<${model}>(\"${kernel}\", ${chained});\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/circuit_models.cpp CONTENT "@model_includes@" @ONLY)
file(CONFIGURE OUTPUT ${generated}/circuit_models.hpp @ONLY CONTENT
     "@model_headers@template <class Visit>\nvoid for_each_circuit_model(Visit visit) {\n@model_visits@}\n")
file(CONFIGURE OUTPUT ${generated}/verilator_runtime.cpp CONTENT
     "#include <verilated.cpp>\n#include <verilated_threads.cpp>\n#include <verilated_vcd_c.cpp>\n")

set(image ${PROJECT_BINARY_DIR}/firmware/scheduler.bin)
add_custom_command(OUTPUT ${generated}/firmware_image.cpp
  COMMAND ${CMAKE_COMMAND} -DIMAGE=${image} -DOUTPUT=${generated}/firmware_image.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/EmbedImage.cmake
  DEPENDS ${image} EmbedImage.cmake VERBATIM)

# Code that is not ours: no warnings, sanitizers or linters.
add_library(clfit_board_generated STATIC
  ${generated}/circuit_models.cpp ${generated}/firmware_image.cpp ${generated}/verilator_runtime.cpp)
add_dependencies(clfit_board_generated scheduler_rv32)
set_target_properties(clfit_board_generated PROPERTIES
  COMPILE_OPTIONS "-w;-g0;-O2" EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
set_source_files_properties(${generated}/verilator_runtime.cpp PROPERTIES COMPILE_OPTIONS -Og)
target_include_directories(clfit_board_generated SYSTEM PUBLIC
  ${generated} ${verilator_root}/include ${verilator_root}/include/vltstd)
target_link_libraries(clfit_board_generated PUBLIC Threads::Threads)

clfit_sources(sources .)
add_library(clfit_board STATIC ${sources})
target_link_libraries(clfit_board PUBLIC clfit_accel PRIVATE clfit_board_generated)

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
