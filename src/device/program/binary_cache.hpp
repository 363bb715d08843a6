// Built programs on disk.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "device/device.hpp"

namespace clfit::device {

/// One file for each key. Files appear by rename, so processes can share the folder without locks, and
/// carry a checksum, so a damaged one is a miss. They hold users' kernels, so only their owner can read them,
/// and only their owner loads them. Nothing here fails: without a usable folder, every load misses.
class BinaryCache {
 public:
  /// $CLFIT_CACHE_DIR, else $XDG_CACHE_HOME/clfit, else ~/.cache/clfit. Empty means no cache.
  static std::filesystem::path default_folder();

  /// Past `capacity_bytes`, a store removes the oldest entries.
  explicit BinaryCache(std::filesystem::path folder, std::uint64_t capacity_bytes = 256_MiB);

  [[nodiscard]] std::optional<std::string> load(std::string_view key) const;
  void store(std::string_view key, std::string_view binary) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(std::string_view key) const;
  void remove_oldest() const;

  std::filesystem::path folder_;
  std::uint64_t capacity_bytes_;
};

/// Describes what stays the same while a process runs: the device, the files of its driver, the host's
/// processor, and the runtimes' environment variables as they were at the first call of this function.
std::string describe_runtime(const Device& device);

/// Describes `options`, the runtimes' environment variables as they are now, and the files that either names.
/// Returns nothing if they make the compiler read further source, whose own includes cannot be known.
std::optional<std::string> describe_options(std::string_view options);

}  // namespace clfit::device
