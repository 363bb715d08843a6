// File descriptors, and which file a path leads to.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <utility>

namespace clfit::io {

class Descriptor {
 public:
  Descriptor() = default;
  /// Takes what open() returned, which may be -1.
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) ::close(number_);
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_ = -1;
};

inline constexpr const char* descriptor_folder = "/proc/self/fd";

/// Returns N if the path means /proc/self/fd/N, as /dev/stdout and a shell's >(...) do.
std::optional<int> descriptor_named_by(const std::filesystem::path& path);

/// Follows links to a file that need not exist. A loop is left for stat() to report.
std::filesystem::path link_target(std::filesystem::path path);

/// The file that an output with this path replaces or makes. There is none for a device, a pipe or
/// /dev/stdout.
std::optional<std::filesystem::path> plain_target(const std::filesystem::path& path);

}  // namespace clfit::io
