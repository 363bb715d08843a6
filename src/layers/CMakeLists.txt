# What is loaded into other programs. The folders launcher/, log/ and shared/ are modules of the library.

include(CheckIncludeFileCXX)
set(CMAKE_REQUIRED_INCLUDES ${OpenCL_INCLUDE_DIRS})
set(CMAKE_REQUIRED_QUIET ON)
check_include_file_cxx(CL/cl_layer.h CLFIT_HAS_LAYER_HEADER)
if(NOT CLFIT_HAS_LAYER_HEADER)
  clfit_leave_out("the layers of clfit check and clfit accel board" "CL/cl_layer.h was not found")
  return()
endif()

# A layer gets OpenCL's functions from the loader that starts it, and must not link one.
clfit_sources(sources . EXCEPT board launcher log stand_in)
add_library(clfit_check_layer MODULE ${sources} ../io/json/writer.cpp)
target_link_libraries(clfit_check_layer PRIVATE clfit_private_headers clfit_base clfit_model clfit_rules clfit_frontend
  clfit_device_driver clfit_layers_check_log ${CMAKE_DL_LIBS})
add_dependencies(clfit_check_layer clfit_clang)
set(all_opencl_versions CL_TARGET_OPENCL_VERSION=300 CL_USE_DEPRECATED_OPENCL_1_0_APIS CL_USE_DEPRECATED_OPENCL_1_1_APIS
  CL_USE_DEPRECATED_OPENCL_1_2_APIS CL_USE_DEPRECATED_OPENCL_2_2_APIS)

clfit_sources(sources board EXCEPT shared)
add_library(clfit_board_layer MODULE ${sources} common/entry.cpp common/loaders.cpp)
target_link_libraries(clfit_board_layer PRIVATE clfit_private_headers clfit_base clfit_model clfit_device_driver
  clfit_layers_board_shared ${CMAKE_DL_LIBS})

foreach(layer IN ITEMS clfit_board_layer clfit_check_layer)
  target_compile_definitions(${layer} PRIVATE ${all_opencl_versions})
  # Its time goes on locks and lookups, so the fastest level would only take longer to compile.
  target_compile_options(${layer} PRIVATE $<$<CONFIG:Release>:-O2> -fno-semantic-interposition)
  # It stays loaded to the end, and exports nothing that could replace a symbol of the program's.
  target_link_options(${layer} PRIVATE
    LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/common/exports.map)
endforeach()

# GCC ships libbacktrace in a folder of its own, whose other headers would not suit another compiler.
file(GLOB gcc_folders /usr/lib/gcc/${CMAKE_LIBRARY_ARCHITECTURE}/*)
find_file(CLFIT_BACKTRACE_HEADER backtrace.h HINTS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} ${gcc_folders}
          PATH_SUFFIXES include)
find_library(CLFIT_BACKTRACE_LIBRARY backtrace HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} ${gcc_folders})
if(CLFIT_BACKTRACE_HEADER AND CLFIT_BACKTRACE_LIBRARY)
  set_source_files_properties(common/tracking/call_stack.cpp PROPERTIES
    COMPILE_DEFINITIONS CLFIT_BACKTRACE_HEADER="${CLFIT_BACKTRACE_HEADER}")
  target_link_libraries(clfit_check_layer PRIVATE ${CLFIT_BACKTRACE_LIBRARY})
else()
  clfit_leave_out("files and lines in the findings of clfit check" "libbacktrace was not found")
endif()

# Programs ask for each function with the symbol version that loaders give it.
file(STRINGS common/entry_points.inc entry_points REGEX "^CLFIT_ENTRY_POINT")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS common/entry_points.inc)
set(versions "")
foreach(version IN ITEMS 1.0 1.1 1.2 2.0 2.1 2.2 3.0)
  set(functions ${entry_points})
  list(FILTER functions INCLUDE REGEX "\"${version}\"")
  list(TRANSFORM functions REPLACE "^[A-Z_]+\\(([A-Za-z0-9]+),.*$" "\\1")
  string(APPEND versions "OPENCL_${version} { global: ${functions}; };\n")
endforeach()
file(CONFIGURE OUTPUT loader.map CONTENT "@versions@" @ONLY)

# It is preloaded into every child process, so it is never sanitized, and must not bring a libstdc++ that would
# replace the program's own. A tail call would write to stack slots that its caller never passed.
add_library(clfit_check_loader MODULE common/stand_in/loader.cpp)
target_compile_definitions(clfit_check_loader PRIVATE ${all_opencl_versions})
target_include_directories(clfit_check_loader PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(clfit_check_loader PRIVATE clfit_opencl_headers ${CMAKE_DL_LIBS})
target_compile_options(clfit_check_loader PRIVATE -fno-optimize-sibling-calls -fno-exceptions -fno-sanitize=all)
target_link_options(clfit_check_loader PRIVATE -fno-sanitize=all LINKER:--as-needed
  LINKER:-soname,libOpenCL.so.1 LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/loader.map)

# The command finds these by one relative path, in the build tree and once installed.
set_target_properties(clfit_board_layer clfit_check_layer clfit_check_loader PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/clfit)
