if(NOT TARGET clfit_tool)
  clfit_leave_out("clfit-bench" "it needs what the clfit command needs")
  return()
endif()

find_package(CLI11 2 REQUIRED)

add_executable(clfit_bench
  bus.cpp
  launch.cpp
  check.cpp
  blur.cpp
  devices.cpp
  gemm.cpp
  main.cpp
  results.cpp
  sparse.cpp
  sparse_matrices.cpp
  stream.cpp)
set_target_properties(clfit_bench PROPERTIES OUTPUT_NAME clfit-bench)
target_include_directories(clfit_bench PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(clfit_bench PRIVATE clfit_internal CLI11::CLI11 nlohmann_json::nlohmann_json)
clfit_embed(clfit_bench devices.cl launch.cl windows.cl)

add_executable(clfit_bench_workload check_workload.cpp)
set_target_properties(clfit_bench_workload PROPERTIES OUTPUT_NAME clfit-bench-workload)
target_link_libraries(clfit_bench_workload PRIVATE OpenCL::OpenCL)
clfit_embed(clfit_bench_workload check_workload.cl)
add_dependencies(clfit_bench clfit_bench_workload clfit_tool)

# Adds a peer's sources, and defines CLFIT_HAS_<NAME> for the suites.
function(clfit_add_peer name)
  target_sources(clfit_bench PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_compile_definitions(clfit_bench PRIVATE CLFIT_HAS_${name})
endfunction()

find_package(Eigen3 3.3 QUIET NO_MODULE)
find_package(OpenMP QUIET COMPONENTS CXX)
if(TARGET Eigen3::Eigen AND OpenMP_CXX_FOUND)
  clfit_add_peer(EIGEN peers/eigen.cpp reading.cpp)
  # Eigen's advice for speed: all of the machine's instructions, and OpenMP.
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-march=native CLFIT_HAS_MARCH_NATIVE)
  set_source_files_properties(peers/eigen.cpp PROPERTIES
    COMPILE_OPTIONS "${OpenMP_CXX_FLAGS};$<$<BOOL:${CLFIT_HAS_MARCH_NATIVE}>:-march=native>")
  target_link_libraries(clfit_bench PRIVATE Eigen3::Eigen ${OpenMP_CXX_LIBRARIES})
else()
  clfit_leave_out("the peer eigen" "Eigen or OpenMP was not found")
endif()

find_path(VIENNACL_INCLUDE_DIR viennacl/compressed_matrix.hpp)
if(VIENNACL_INCLUDE_DIR)
  clfit_add_peer(VIENNACL peers/viennacl.cpp)
  target_include_directories(clfit_bench SYSTEM PRIVATE ${VIENNACL_INCLUDE_DIR})
else()
  clfit_leave_out("the peer viennacl" "ViennaCL was not found")
endif()

# Debian's packages of single modules come without OpenCV's CMake files.
find_path(OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4)
find_library(OPENCV_CORE_LIBRARY opencv_core)
find_library(OPENCV_IMGPROC_LIBRARY opencv_imgproc)
if(OPENCV_INCLUDE_DIR AND OPENCV_CORE_LIBRARY AND OPENCV_IMGPROC_LIBRARY)
  clfit_add_peer(OPENCV peers/opencv.cpp)
  target_include_directories(clfit_bench SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
  target_link_libraries(clfit_bench PRIVATE ${OPENCV_IMGPROC_LIBRARY} ${OPENCV_CORE_LIBRARY})
else()
  clfit_leave_out("the peer opencv" "OpenCV's core and imgproc were not found")
endif()

find_path(CLBLAST_INCLUDE_DIR clblast_c.h)
find_library(CLBLAST_LIBRARY clblast)
if(CLBLAST_INCLUDE_DIR AND CLBLAST_LIBRARY)
  clfit_add_peer(CLBLAST peers/clblast.cpp)
  target_include_directories(clfit_bench SYSTEM PRIVATE ${CLBLAST_INCLUDE_DIR})
  target_link_libraries(clfit_bench PRIVATE ${CLBLAST_LIBRARY})
else()
  clfit_leave_out("the peer clblast" "CLBlast was not found")
endif()

find_path(CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas)
find_library(OPENBLAS_LIBRARY openblas)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(LM_ID_NEWLM dlfcn.h CLFIT_HAS_DLMOPEN)
if(CBLAS_INCLUDE_DIR AND OPENBLAS_LIBRARY AND CLFIT_HAS_DLMOPEN)
  clfit_add_peer(OPENBLAS peers/openblas.cpp)
  # It is loaded at run time, once its settings are in the environment.
  target_include_directories(clfit_bench SYSTEM PRIVATE ${CBLAS_INCLUDE_DIR})
  target_compile_definitions(clfit_bench PRIVATE CLFIT_OPENBLAS_LIBRARY="${OPENBLAS_LIBRARY}")
  target_link_libraries(clfit_bench PRIVATE ${CMAKE_DL_LIBS})
else()
  clfit_leave_out("the peer openblas" "OpenBLAS or dlmopen was not found")
endif()

find_package(CUDAToolkit 12.4 QUIET)
if(TARGET CUDA::cusparse)
  clfit_add_peer(CUSPARSE peers/cusparse.cpp)
  target_link_libraries(clfit_bench PRIVATE CUDA::cusparse CUDA::cudart)
else()
  clfit_leave_out("the peer cusparse" "CUDA 12.4 or later was not found")
endif()

if(TARGET CUDA::nppif)
  clfit_add_peer(NPP peers/npp.cpp)
  target_link_libraries(clfit_bench PRIVATE CUDA::nppif CUDA::cudart)
else()
  clfit_leave_out("the peer npp" "CUDA 12.4 or later was not found with NPP")
endif()

if(TARGET CUDA::cublas)
  clfit_add_peer(CUBLAS peers/cublas.cpp)
  target_link_libraries(clfit_bench PRIVATE CUDA::cublas CUDA::cudart)
else()
  clfit_leave_out("the peer cublas" "CUDA 12.4 or later was not found")
endif()
