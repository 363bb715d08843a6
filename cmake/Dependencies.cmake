# What the library needs. Optional packages are looked for by the folder that uses them.

find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
# A parent project may have its own.
if(NOT TARGET fmt::fmt)
  find_package(fmt REQUIRED)
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json 3 REQUIRED)
endif()
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(PNG 1.6 REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(CLFIT_FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)
find_path(CLFIT_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/Clang.cmake)

option(CLFIT_WITH_MPI "Build the MPI component, if MPI is found" ${PROJECT_IS_TOP_LEVEL})
if(CLFIT_WITH_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 QUIET COMPONENTS CXX)
endif()

# The OpenCL headers without the loader, for code that only names OpenCL's types and constants.
add_library(clfit_opencl_headers INTERFACE)
target_include_directories(clfit_opencl_headers SYSTEM INTERFACE ${OpenCL_INCLUDE_DIRS})
