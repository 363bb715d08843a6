find_package(JPEG REQUIRED)
find_package(PNG 1.6 REQUIRED)
find_package(TIFF 4.5 REQUIRED)

add_library(clfit_image STATIC
  input.cpp jpeg.cpp npy.cpp output.cpp png.cpp pnm.cpp stored_bytes.cpp tiff_handle.cpp tiff_reader.cpp tiff_writer.cpp)
target_link_libraries(clfit_image PUBLIC clfit_io PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF)
