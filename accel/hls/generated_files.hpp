// The files that an HLS tool wrote, in a folder or in an archive: a .xo, or the .zip of an exported IP.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "io/archive/zip.hpp"

namespace clfit::accel {

inline constexpr std::uint64_t max_generated_file_bytes = 64_MiB;

/// Whether it is a regular file that starts as a zip archive does.
bool is_archive(const std::filesystem::path& path);

class GeneratedFiles {
 public:
  /// Opens a folder or an archive. Refuses a folder with more than 100,000 entries.
  explicit GeneratedFiles(const std::filesystem::path& path);
  /// Opens an archive that is in memory.
  GeneratedFiles(const std::string& name, io::Bytes archive);

  /// The files' paths from the top, sorted. Those in hidden folders, where the tools keep their working
  /// copies, are left out. So no name has a part "..", and none starts with "/".
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  /// Returns a file of names(), and refuses one that is too large. No output may replace it afterwards.
  [[nodiscard]] std::string read(const std::string& name) const;

  /// What messages call the folder or the archive, and one of its files.
  [[nodiscard]] std::string source_name() const { return path_.string(); }
  [[nodiscard]] std::string source_name(const std::string& name) const;

 private:
  void open_archive(io::Bytes bytes);
  void list_folder();

  std::filesystem::path path_;
  std::optional<io::ZipArchive> archive_;
  std::vector<std::string> names_;
};

}  // namespace clfit::accel
