// The readers and writers of each image format, and what they share.
#pragma once

#include <array>
#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <string_view>

#include "io/file/error.hpp"
#include "io/image/image.hpp"

namespace clfit::io {

using StoredFile = std::unique_ptr<StoredBytes>;

std::unique_ptr<ImageReader> read_jpeg(StoredFile file);
std::unique_ptr<ImageReader> read_npy_image(StoredFile file, LastAxis last_axis);
std::unique_ptr<ImageReader> read_png(StoredFile file);
std::unique_ptr<ImageReader> read_pnm(StoredFile file);
std::unique_ptr<ImageReader> read_tiff(StoredFile file);

std::unique_ptr<ImageWriter> write_jpeg(const ImageTarget& target);
std::unique_ptr<ImageWriter> write_npy_image(const ImageTarget& target);
std::unique_ptr<ImageWriter> write_png(const ImageTarget& target);
std::unique_ptr<ImageWriter> write_pnm(const ImageTarget& target);
std::unique_ptr<ImageWriter> write_tiff(const ImageTarget& target);

/// The base of decoders whose rows can only be decoded one after another.
class SequentialDecoder {
 public:
  virtual ~SequentialDecoder() = default;
  [[nodiscard]] const PageInfo& info() const { return info_; }
  /// It keeps the contract of a PageDecoder.
  void decode(const Interval& rows, std::byte* to);

 protected:
  /// Goes back, so that decode_next() gives the first row.
  virtual void restart() = 0;
  virtual void decode_next(std::byte* to) = 0;
  /// Is called after the last row, to check the bytes that follow it.
  virtual void finish() {}

  PageInfo info_;

 private:
  std::uint64_t next_row_ = 0;
};

/// Carries exceptions across C libraries whose error handlers must not return.
class ErrorTrap {
 public:
  /// Calls into the library, and throws what a callback threw. `calls` may own nothing that needs destroying.
  template <class Calls>
  void around(const Calls& calls) {
    if (setjmp(landing_) != 0) std::rethrow_exception(thrown_);
    calls();
  }

  /// Runs the body of a callback. If that throws, this jumps out of the library to around(), which rethrows.
  template <class Body>
  void inside(const Body& body) {
    try {
      body();
      return;
    } catch (...) {
      thrown_ = std::current_exception();
    }
    std::longjmp(landing_, 1);
  }

 private:
  std::jmp_buf landing_;
  std::exception_ptr thrown_;
};

inline unsigned largest_level(TypeKind kind) { return kind == TypeKind::u8 ? 255 : 65535; }
inline unsigned white_of(const PageInfo& page) {
  return page.white_level != 0 ? page.white_level : largest_level(page.kind);
}

/// These read and write an unsigned sample of one or two bytes, at any address.
inline unsigned level_at(const std::byte* sample, std::size_t sample_bytes) {
  auto level = std::to_integer<std::uint16_t>(*sample);
  if (sample_bytes == 2) std::memcpy(&level, sample, sizeof level);
  return level;
}
inline void store_level(std::uint16_t level, std::size_t sample_bytes, std::byte* to) {
  *to = static_cast<std::byte>(level);
  if (sample_bytes == 2) std::memcpy(to, &level, sizeof level);
}

/// Refuses a header that declares no pixels, a side past the limit, or more than `most_pixels`, which is the
/// most that the format could pack into the rest of the file.
void check_declared_size(const Place& place, std::uint64_t columns, std::uint64_t rows,
                         std::uint64_t most_pixels);

/// Returns the width and the height of a smaller copy, as fractions of those of the page that it shows.
std::array<double, 2> reduction_of(const PageInfo& reduced, const PageInfo& full);

[[noreturn]] void fail_encoding(const Place& place, std::string_view library, std::string_view message);

}  // namespace clfit::io
