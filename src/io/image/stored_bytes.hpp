// Random access to the bytes of an input.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/file/input.hpp"

namespace clfit::io {

/// Unlike a mapping, this keeps no pages of a large file in the process. A pipe or a gzipped file is held
/// in memory whole.
class StoredBytes {
 public:
  /// `input` must still be at its start.
  explicit StoredBytes(std::unique_ptr<Input> input);
  /// Holds a part of a file that has been put together in memory.
  StoredBytes(Place place, std::string bytes);

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] std::uint64_t size_bytes() const { return size_bytes_; }

  /// Returns how many bytes it read. This, copy() and view() give fewer than asked for only at the end of the
  /// file.
  std::size_t read(std::uint64_t offset_bytes, std::span<char> target) const;
  [[nodiscard]] std::string copy(std::uint64_t offset_bytes, std::uint64_t size_bytes) const;
  /// Refuses a file that ends before all the bytes have been read.
  void read_all(std::uint64_t offset_bytes, void* to, std::size_t size_bytes) const;
  /// The bytes are valid until the next call. They are buffered, so that small reads in order are cheap.
  std::string_view view(std::uint64_t offset_bytes, std::size_t size_bytes);

  /// Refuses the file as truncated. `where` completes "it ends after N bytes, ...".
  [[noreturn]] void refuse_cut_off(std::string_view where = "inside the image") const;

  /// The whole file, mapped where that is possible.
  Bytes whole() { return held_.owner ? held_ : input_->contents(); }

 private:
  Place place_;
  std::unique_ptr<Input> input_;
  Bytes held_;
  std::uint64_t size_bytes_;
  std::string buffer_;
  std::uint64_t buffer_offset_bytes_ = 0;
};

}  // namespace clfit::io
