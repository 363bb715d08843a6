// Addresses for an output file that does not exist yet.
#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "clfit/array_view.hpp"

namespace clfit::io {

/// Lets a job be bound and planned before its outputs take any disk space. OutputFile::map() later puts the
/// file at these addresses. Until then they are zeros that cost nothing.
class AddressRange {
 public:
  enum class Stage {
    unopened,  ///< It does not have the contents that its job expects yet.
    open,      ///< Its job is running.
    closed,    ///< Its job has ended, and a write would change a file that may have its final name.
  };

  /// `path` is the file to come. A pipe cannot be mapped, so for a pipe the range is scratch memory from the
  /// start.
  AddressRange(const std::filesystem::path& path, std::size_t size_bytes);
  AddressRange(const AddressRange&) = delete;
  AddressRange& operator=(const AddressRange&) = delete;
  ~AddressRange();

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(memory_.get()), size_bytes_};
  }
  /// Keeps whatever is mapped at the addresses alive.
  [[nodiscard]] const std::shared_ptr<void>& memory() const { return memory_; }
  [[nodiscard]] bool contains(const void* address) const;

  /// Maps a finished file, of the range's size, read-only at the addresses.
  void show_file(const std::filesystem::path& path) const;
  /// The memory can be written only while it is open, so that no other write is lost or reaches a file.
  void set_stage(Stage stage);

  static bool any_exists();
  /// Refuses the array at `address` if it lies in a range that is unopened, or is closed and to be written.
  static void check_use(std::string_view name, const void* address, bool is_written);

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_bytes_;
  std::atomic<Stage> stage_ = Stage::unopened;
};

/// Refuses an invalid view, and one of an output file that does not have its contents yet.
void require_readable_view(const ConstArrayView& array, std::string_view name);

}  // namespace clfit::io
