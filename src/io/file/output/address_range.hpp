// Addresses for an output file that does not exist yet.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace clfit::io {

/// Lets a job be bound and planned before its outputs take any disk space. OutputFile::map() later puts the
/// file at these addresses. Until then they are zeros that cost nothing unless they are written.
class AddressRange {
 public:
  /// `path` is the file to come. A pipe cannot be mapped, so for a pipe the range is scratch memory from the
  /// start.
  AddressRange(const std::filesystem::path& path, std::size_t size_bytes);
  AddressRange(const AddressRange&) = delete;
  AddressRange& operator=(const AddressRange&) = delete;
  ~AddressRange() { mark_opened(); }

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(memory_.get()), size_bytes_};
  }
  /// Keeps whatever is mapped at the addresses alive.
  [[nodiscard]] const std::shared_ptr<void>& memory() const { return memory_; }
  [[nodiscard]] bool contains(const void* address) const;

  /// Maps a finished file, of the range's size, read-only at the addresses.
  void show_file(const std::filesystem::path& path) const;
  /// Records that the range now has the contents that its job expects.
  void mark_opened();
  /// Whether the address lies in any range that has not been marked as opened.
  static bool is_unopened(const void* address);

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_bytes_;
};

}  // namespace clfit::io
