#include "io/file/descriptor.hpp"

#include "base/text.hpp"

namespace clfit::io {

namespace fs = std::filesystem;

std::optional<int> descriptor_named_by(const fs::path& path) {
  std::error_code ignored;
  const std::optional<int> number = parsed_number<int>(path.filename().string());
  return number && fs::equivalent(path.parent_path(), descriptor_folder, ignored) ? number : std::nullopt;
}

fs::path link_target(fs::path path) {
  constexpr int most_links = 40;
  for (int links = 0; links < most_links && !descriptor_named_by(path); ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

std::optional<fs::path> plain_target(const fs::path& path) {
  std::error_code ignored;
  fs::path target = link_target(fs::absolute(path, ignored));
  if (descriptor_named_by(target) || fs::is_other(target, ignored)) return std::nullopt;
  return target;
}

}  // namespace clfit::io
