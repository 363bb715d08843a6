#include "io/whole_file.hpp"

#include "core/bytes.hpp"
#include "io/input.hpp"

namespace clfit::io {

std::string read_file(const std::filesystem::path& path) {
  return std::string(Input(path, /*is_watched=*/false).contents(512_MiB).view);
}

}  // namespace clfit::io
