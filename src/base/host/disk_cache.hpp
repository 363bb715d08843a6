// Built programs and parsed kernels on disk.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace clfit {

/// One file for each key. Files appear by rename, so processes can share the folder without locks, and
/// carry a checksum, so a damaged one is a miss. They hold users' kernels, so only their owner can read them,
/// and only their owner loads them. Nothing here fails: without a usable folder, every load misses.
class DiskCache {
 public:
  /// $CLFIT_CACHE_DIR, else $XDG_CACHE_HOME/clfit, else ~/.cache/clfit. Empty means no cache.
  static std::filesystem::path default_folder();

  /// Past `capacity_bytes`, a store removes the oldest entries.
  explicit DiskCache(std::filesystem::path folder, std::uint64_t capacity_bytes = 256_MiB);

  [[nodiscard]] std::optional<std::string> load(std::string_view key) const;
  void store(std::string_view key, std::string_view binary) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(std::string_view key) const;
  void remove_oldest() const;

  std::filesystem::path folder_;
  std::uint64_t capacity_bytes_;
};

}  // namespace clfit
