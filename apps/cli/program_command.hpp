// What the commands that run a user's program have in common.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "io/file/descriptor.hpp"
#include "process/child.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace clfit::cli {

/// The words that `command` has parsed as `program`, byte for byte as this process got them. The parser's own
/// copies will not do: it takes a word in square brackets for a list. Refuses words that options interrupt.
std::vector<std::string> program_words(const CLI::App& command, const CLI::Option& program);

/// Keeps the command's outputs off the program, the files among its arguments, and its standard input.
void protect_program_files(const std::vector<std::string>& words);

/// Notices if the program reads or writes a file that one of the command's outputs is to replace.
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

/// Ends the command by this signal or with this status. A signal runs no destructors, so call it last.
void end_as(const process::Ending& ending);

}  // namespace clfit::cli
