// Keeps clfit's outputs from replacing a file that belongs to the program which it runs.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "io/file/descriptor.hpp"

namespace clfit::process {

/// Keeps clfit's outputs off the program, the files among its arguments, and its standard input.
void protect_program_files(const std::vector<std::string>& words);

/// Notices if the program reads or writes a file that one of clfit's outputs is to replace.
class OutputWatch {
 public:
  /// Empty paths are passed over.
  explicit OutputWatch(const std::vector<std::filesystem::path>& outputs);

  /// Fails if one of the files has been made or changed since, or has been read and is no earlier output.
  void require_unused() const;

 private:
  /// A file's inode, size and time of change; zeros if there is no file.
  using Version = std::array<std::int64_t, 4>;
  static Version version_of(const std::filesystem::path& path);

  std::map<std::filesystem::path, Version> versions_;
  std::map<std::filesystem::path, io::Descriptor> readers_;
};

}  // namespace clfit::process
