# A loader layer that makes the device misbehave on request.
add_library(faulty_device MODULE faulty_device.cpp)
target_link_libraries(faulty_device PRIVATE clfit_opencl_headers)
set_target_properties(faulty_device PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

# A library for LD_PRELOAD that signals the process as it is about to rename, remove or lock a file.
add_library(faulty_files MODULE faulty_files.cpp)
target_link_libraries(faulty_files PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(faulty_files PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

# A library for LD_PRELOAD that plays NFS or SMB, or records the order in which files reach the disk.
add_library(network_files MODULE network_files.cpp)
target_link_libraries(network_files PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(network_files PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

clfit_test(faults SOURCES devices_test.cpp sweep_test.cpp USES ${CMAKE_DL_LIBS})
target_compile_definitions(faults_test PRIVATE FAULTY_DEVICE_LAYER="$<TARGET_FILE:faulty_device>")
add_dependencies(faults_test faulty_device)

clfit_pytest(faults.command test_faults.py LABEL faults)
