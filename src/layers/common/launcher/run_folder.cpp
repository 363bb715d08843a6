#include "layers/common/launcher/run_folder.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"

namespace clfit::layer {

RunFolder::RunFolder() {
  const char* parent = std::getenv("TMPDIR");
  const bool is_usable = parent != nullptr && *parent == '/' && std::strpbrk(parent, ":; ") == nullptr;
  std::string pattern = fmt::format("{}/clfit-check-XXXXXX", is_usable ? parent : "/tmp");
  if (mkdtemp(pattern.data()) == nullptr) {
    refuse(FindingId::check_setup, fmt::format("{} cannot be made: {}.", pattern, std::strerror(errno)),
           "point TMPDIR at a folder that can be written.");
  }
  path_ = pattern;
}

RunFolder::~RunFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace clfit::layer
