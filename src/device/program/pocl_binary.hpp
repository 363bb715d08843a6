// Reads as much of PoCL's container for program binaries as is needed to avoid crashes in PoCL.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace clfit::device {

/// PoCL believes the sizes in its container, and crashes on one that is shorter than they say.
bool is_cut_pocl_binary(std::string_view binary);

/// Whether PoCL built the binary with its own cache turned off. Such a binary names the temporary folder that
/// it is unpacked into, which PoCL deletes on release even if another process is using it.
bool is_temporary_pocl_binary(std::string_view binary);

/// PoCL knows a program by a hash in the binary, which also names its folder in PoCL's cache. Before version
/// 6 it aborts if launches of one kernel with unlike ranges run at once, on any of its devices. So each
/// holder of a PoclAlias gives its programs another hash.
class PoclAlias {
 public:
  /// Takes the lowest number that no other holds, since PoCL compiles and caches launches for each hash.
  /// Without `is_needed` it takes none.
  explicit PoclAlias(bool is_needed);
  PoclAlias(const PoclAlias&) = delete;
  PoclAlias& operator=(const PoclAlias&) = delete;
  ~PoclAlias();

  /// This is false for the first holder of an alias, and on runtimes that need none.
  [[nodiscard]] bool changes_binaries() const { return number_ > 1; }
  /// The binary with this holder's hash. Where POCL_KERNEL_CACHE makes PoCL delete a program's folder on
  /// release, the hash is a new one each time, so that no two programs share a folder.
  [[nodiscard]] std::string applied_to(std::string_view binary) const;

 private:
  std::size_t number_ = 0;
};

}  // namespace clfit::device
