add_library(clfit_accel STATIC describe_kernel.cpp error_records.cpp hls_header.cpp program_binary.cpp queue_dump.cpp table.cpp
          table_check.cpp table_cpp.cpp table_json.cpp)
target_link_libraries(clfit_accel PUBLIC clfit_firmware clfit_internal)
target_link_libraries(clfit_accel PRIVATE nlohmann_json::nlohmann_json)
# Nothing here is hot, and the JSON library is slow to optimise.
target_compile_options(clfit_accel PRIVATE -O0)

add_subdirectory(board)
