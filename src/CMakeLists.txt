# The library's modules, lowest level first. Each is one compilation, so the largest are split by subfolder.
foreach(folder IN ITEMS base model frontend rules plan memory exec cluster checkpoint launch ops/gemm ops/sparse ops/blur)
  clfit_add_module(${folder})
endforeach()
# The layers link device/driver, layers/board/shared and layers/check/log too.
foreach(folder IN ITEMS device/driver layers/board/shared layers/common/launcher layers/check/launcher layers/check/log)
  clfit_add_module(${folder})
endforeach()
clfit_add_module(device EXCEPT driver)
clfit_add_module(process EXCEPT witness)
clfit_add_module(ops EXCEPT blur gemm sparse)
clfit_embed(clfit_ops ops/tuning/tuning_defaults.txt)
# Only a program that uses image files links api/image, and with it the image libraries.
clfit_add_module(api EXCEPT image mpi_plugin)
clfit_add_module(api/image)
clfit_add_module(io EXCEPT image USES LibArchive::LibArchive ZLIB::ZLIB)
clfit_add_module(io/image USES JPEG::JPEG PNG::PNG TIFF::TIFF)

# The library as users link it: one archive, and only the public headers.
add_library(clfit STATIC ${clfit_module_objects})
add_library(clfit::clfit ALIAS clfit)
set_target_properties(clfit PROPERTIES LINKER_LANGUAGE CXX)
target_compile_features(clfit PUBLIC cxx_std_20)
target_include_directories(clfit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(clfit PUBLIC OpenCL::OpenCL
  PRIVATE fmt::fmt JPEG::JPEG LibArchive::LibArchive PNG::PNG TIFF::TIFF ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})

# The library with its private headers, for tests, benchmarks and the accelerator tools.
add_library(clfit_internal INTERFACE)
target_link_libraries(clfit_internal INTERFACE clfit clfit_private_headers)

if(CLFIT_WITH_MPI AND MPI_CXX_FOUND)
  add_library(clfit_mpi INTERFACE)
  add_library(clfit::mpi ALIAS clfit_mpi)
  target_link_libraries(clfit_mpi INTERFACE clfit MPI::MPI_CXX)
else()
  clfit_leave_out("running on several machines" "MPI was not found or not wanted")
endif()

if(NOT clfit_library_only)
  add_subdirectory(api/mpi_plugin)
  add_subdirectory(process)
  add_subdirectory(layers)
endif()
