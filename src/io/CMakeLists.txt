find_path(CLFIT_FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)
find_path(CLFIT_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(ZLIB REQUIRED)

clfit_room(io
  SOURCES array.cpp convert.cpp csr_builder.cpp file_error.cpp file_lock.cpp inflate.cpp input.cpp journal.cpp
          journal_closing.cpp line_reader.cpp matrix_market.cpp matrix_market_entries.cpp matrix_market_header.cpp memory.cpp npy.cpp
          npy_header.cpp npz.cpp output_file.cpp profile.cpp python_literal.cpp report_json.cpp read.cpp sparse.cpp text_fields.cpp
          strict_json.cpp whole_file.cpp zip.cpp
  USES clfit_core)
target_sources(clfit_io PRIVATE file_claims.cpp file_path.cpp file_permissions.cpp file_watch.cpp)
target_link_libraries(clfit_io PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_include_directories(clfit_io SYSTEM PRIVATE ${CLFIT_FAST_FLOAT_INCLUDE_DIR} ${CLFIT_XXHASH_INCLUDE_DIR})

add_subdirectory(image)
