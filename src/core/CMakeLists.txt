clfit_room(core
  SOURCES bytes.cpp device_query.cpp element_type.cpp error.cpp host_copy.cpp host_room.cpp index.cpp parallel.cpp
          reflection.cpp status_name.cpp storage.cpp wire.cpp
  USES fmt::fmt Threads::Threads clfit_opencl_headers)
target_include_directories(clfit_core PUBLIC ${PROJECT_SOURCE_DIR}/include)
