// The files beside an image in which GDAL and other map programs keep what its format does not hold.
#pragma once

#include <filesystem>
#include <vector>

#include "base/error.hpp"

namespace clfit::io {

/// Refuses an image whose no-data value or mask is in such a file, since the blur would average those pixels
/// in. Returns a warning for each file that places the image on a map, unless `output` has its own.
std::vector<Finding> check_side_files(const std::filesystem::path& image, const std::filesystem::path& output,
                                      bool has_own_no_data);

}  // namespace clfit::io
