find_path(CLFIT_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

clfit_room(device
  SOURCES banks.cpp binary_cache.cpp build_setting.cpp device.cpp discovery.cpp host_memory.cpp memory.cpp opencl.cpp
          pinned.cpp pocl_binary.cpp programs.cpp quirks.cpp runtime_use.cpp stager.cpp transfer.cpp
  USES clfit_core OpenCL::OpenCL)
target_link_libraries(clfit_device PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(clfit_device SYSTEM PRIVATE ${CLFIT_XXHASH_INCLUDE_DIR})
