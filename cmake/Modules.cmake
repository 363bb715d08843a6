# How clfit's targets are declared. docs/architecture.md describes the modules and their levels.

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 sees overlapping copies in ordinary std::string code.
  add_compile_options(-Wno-restrict)
endif()
if(CLFIT_WERROR)
  add_compile_options(-Werror)
endif()
if(CLFIT_SANITIZE)
  # -Og takes hardly longer to compile than -O0, and the code is half the size and much faster.
  set(clfit_sanitizer_options -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -Og)
  add_compile_options(${clfit_sanitizer_options})
  add_link_options(-fsanitize=address,undefined)
elseif(CLFIT_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()

# What code inside clfit compiles with. Private headers are included by their path under src/, and
# tests/api/test_layering.py checks which module may include which.
add_library(clfit_private_headers INTERFACE)
target_include_directories(clfit_private_headers INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(clfit_private_headers SYSTEM INTERFACE ${CLFIT_XXHASH_INCLUDE_DIR} ${CLFIT_FAST_FLOAT_INCLUDE_DIR})
target_link_libraries(clfit_private_headers INTERFACE clfit_opencl_headers fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)

# clfit_sources(VARIABLE FOLDER [EXCEPT subfolder...])
#
# Lists the .cpp files in a folder and its subfolders, so that a new file needs no entry anywhere.
function(clfit_sources variable folder)
  cmake_parse_arguments(PARSE_ARGV 2 listing "" "" EXCEPT)
  file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${folder}/*.cpp)
  foreach(subfolder IN LISTS listing_EXCEPT)
    list(FILTER files EXCLUDE REGEX "(^|/)${subfolder}/")
  endforeach()
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# clfit_add_module(FOLDER [EXCEPT subfolder...] [USES target...])
#
# Compiles a folder as the object library clfit_FOLDER, and embeds its .cl files.
function(clfit_add_module folder)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "EXCEPT;USES")
  string(REPLACE / _ target clfit_${folder})
  clfit_sources(sources ${folder} EXCEPT ${module_EXCEPT})
  add_library(${target} OBJECT ${sources})
  target_link_libraries(${target} PRIVATE clfit_private_headers ${module_USES})
  file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${folder}/*.cl)
  clfit_embed(${target} ${kernels})
  set(clfit_module_objects ${clfit_module_objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()

# clfit_embed(TARGET file...)
#
# Makes each file available to TARGET as a string literal: #include "NAME.cl.inc".
function(clfit_embed target)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  foreach(file IN LISTS ARGN)
    get_filename_component(name ${file} NAME)
    file(READ ${file} text)
    set(literal "R\"clfit_text(#line 1 \"${name}\"\n${text})clfit_text\"\n")
    file(CONFIGURE OUTPUT ${folder}/${name}.inc CONTENT "@literal@" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  target_include_directories(${target} PRIVATE ${folder})
endfunction()

# Records an optional part that this build goes without, for the summary.
function(clfit_leave_out part reason)
  set_property(GLOBAL APPEND PROPERTY clfit_left_out "${part}: ${reason}")
endfunction()

function(clfit_print_summary)
  get_property(parts GLOBAL PROPERTY clfit_left_out)
  if(NOT parts)
    message(STATUS "clfit: nothing was left out")
  endif()
  foreach(part IN LISTS parts)
    message(STATUS "clfit: left out ${part}")
  endforeach()
endfunction()
