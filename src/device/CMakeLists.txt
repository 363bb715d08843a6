find_path(CLFIT_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

clfit_room(device
  SOURCES binary_cache.cpp device.cpp discovery.cpp memory.cpp opencl.cpp pinned.cpp pocl_binary.cpp programs.cpp stager.cpp transfer.cpp
  USES clfit_core OpenCL::OpenCL)
target_include_directories(clfit_device SYSTEM PRIVATE ${CLFIT_XXHASH_INCLUDE_DIR})
target_sources(clfit_device PRIVATE host_memory.cpp runtime_use.cpp)
