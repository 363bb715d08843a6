// A folder that lasts as long as an object.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace clfit::accel {

/// It is in $TMPDIR or /tmp, and only its owner can enter it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  void write(const std::filesystem::path& name, std::string_view bytes) const;
  /// Empty if there is no such file.
  [[nodiscard]] std::string read(const std::filesystem::path& name) const;

 private:
  std::filesystem::path path_;
};

}  // namespace clfit::accel
