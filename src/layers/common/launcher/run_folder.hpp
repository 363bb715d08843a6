// The temporary folder that a launcher shares with its layer.
#pragma once

#include <filesystem>

namespace clfit::layer {

/// Only its owner can read it. Its path has no colon or space, so lists of libraries can hold it.
class RunFolder {
 public:
  RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace clfit::layer
