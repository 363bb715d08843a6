find_package(JPEG REQUIRED)
find_package(PNG 1.6 REQUIRED)
find_package(TIFF 4.5 REQUIRED)

add_library(clfit_image STATIC
  input.cpp jpeg_decoder.cpp jpeg_reader.cpp jpeg_writer.cpp metadata.cpp npy.cpp output.cpp png_animation.cpp
  png_decoder.cpp png_reader.cpp png_writer.cpp pnm.cpp reader.cpp side_files.cpp stored_bytes.cpp tiff_decoder.cpp
  tiff_descriptions.cpp tiff_handle.cpp tiff_reader.cpp tiff_tags.cpp tiff_writer.cpp)
target_link_libraries(clfit_image PUBLIC clfit_io PRIVATE JPEG::JPEG nlohmann_json::nlohmann_json PNG::PNG TIFF::TIFF)
