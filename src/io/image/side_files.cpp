#include <fmt/format.h>

#include <string>
#include <string_view>

#include "io/file/error.hpp"
#include "io/file/input.hpp"
#include "io/image/image.hpp"

namespace clfit::io {

std::vector<Finding> check_side_files(const std::filesystem::path& image, const std::filesystem::path& output,
                                      bool has_own_no_data) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path mask = image.string() + ".msk";
  const fs::path details = image.string() + ".aux.xml";
  const std::string text = fs::is_regular_file(details, ignored) ? read_file(details) : "";
  const auto has_element = [&](const char* start) { return text.find(start) != std::string::npos; };
  const auto refuse_unread = [&](std::string_view what, const fs::path& file, std::string_view options) {
    refuse_at({image.string()}, FindingId::unsupported_format,
              fmt::format("its {} is in {}, which clfit does not read", what, file.string()),
              fmt::format("put it into the image with gdal_translate IMAGE whole.tif{}.", options));
  };
  if (fs::exists(mask, ignored)) refuse_unread("mask", mask, " --config GDAL_TIFF_INTERNAL_MASK YES");
  if (!has_own_no_data && (has_element("<NoDataValue") || has_element("NODATA_VALUES")))
    refuse_unread("no-data value", details, "");
  std::vector<Finding> warnings;
  const auto warn_of = [&](const fs::path& file, const fs::path& name_for_output) {
    if (fs::exists(name_for_output, ignored)) return;
    warnings.push_back(make_finding(
        FindingId::image_part_dropped, Severity::warning,
        fmt::format("{} is placed on the map by {}, which is not copied.", image.string(), file.string()),
        fmt::format("copy it to {}.", name_for_output.string())));
  };
  if (has_element("<GeoTransform") || has_element("<GCPList")) warn_of(details, output.string() + ".aux.xml");
  for (const char* extension : {".tfw", ".pgw", ".jgw", ".wld"}) {
    if (const fs::path world = fs::path(image).replace_extension(extension); fs::exists(world, ignored)) {
      warn_of(world, fs::path(output).replace_extension(output.extension() == image.extension() ? extension
                                                                                                : ".wld"));
    }
  }
  return warnings;
}

}  // namespace clfit::io
