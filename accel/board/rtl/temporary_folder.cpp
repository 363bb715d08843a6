#include "accel/board/rtl/temporary_folder.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {
namespace {

[[noreturn]] void refuse_temporary(const std::string& path) {
  refuse(FindingId::bad_rtl, fmt::format("{} cannot be made: {}.", path, io::system_message(errno)),
         "point TMPDIR at a folder that can be written, and has space.");
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  const char* parent = std::getenv("TMPDIR");
  std::string pattern =
      fmt::format("{}/clfit-rtl-XXXXXX", parent != nullptr && *parent != '\0' ? parent : "/tmp");
  if (::mkdtemp(pattern.data()) == nullptr) refuse_temporary(pattern);
  path_ = std::filesystem::absolute(pattern);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void TemporaryFolder::write(const std::filesystem::path& name, std::string_view bytes) const {
  std::ofstream file(path_ / name, std::ios::binary);
  file << bytes;
  file.close();
  if (!file) refuse_temporary(path_ / name);
}

std::string TemporaryFolder::read(const std::filesystem::path& name) const {
  std::ostringstream bytes;
  bytes << std::ifstream(path_ / name, std::ios::binary).rdbuf();
  return bytes.str();
}

}  // namespace clfit::accel
