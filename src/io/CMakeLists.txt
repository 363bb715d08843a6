find_path(CLFIT_FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)
find_path(CLFIT_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)

clfit_room(io
  SOURCES archive.cpp array.cpp convert.cpp csr_builder.cpp encoding.cpp file_claims.cpp file_error.cpp file_lock.cpp
          file_path.cpp file_permissions.cpp file_watch.cpp inflate.cpp input.cpp journal.cpp journal_closing.cpp
          line_reader.cpp matrix_market.cpp matrix_market_entries.cpp matrix_market_header.cpp memory.cpp npy.cpp
          npy_header.cpp npz.cpp number_text.cpp output_file.cpp profile.cpp python_literal.cpp read.cpp
          report_json.cpp scratch.cpp sparse.cpp strict_json.cpp table.cpp table_cells.cpp table_layout.cpp
          text_fields.cpp whole_file.cpp zip.cpp
  USES clfit_core)
target_link_libraries(clfit_io PRIVATE nlohmann_json::nlohmann_json LibArchive::LibArchive ZLIB::ZLIB)
target_include_directories(clfit_io SYSTEM PRIVATE ${CLFIT_FAST_FLOAT_INCLUDE_DIR} ${CLFIT_XXHASH_INCLUDE_DIR})

add_subdirectory(image)
