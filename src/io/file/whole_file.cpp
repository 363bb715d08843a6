#include "io/file/whole_file.hpp"

#include "base/bytes.hpp"
#include "io/file/input.hpp"

namespace clfit::io {

std::string read_file(const std::filesystem::path& path) {
  return std::string(Input(path, /*is_watched=*/false).contents(512_MiB).view);
}

}  // namespace clfit::io
