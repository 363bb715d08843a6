// What reading and writing TIFF share.
#pragma once

#include <tiffio.h>

#include <cstdint>
#include <cstring>
#include <exception>
#include <functional>
#include <string>

#include "base/element_type.hpp"

namespace clfit::io {

constexpr std::uint16_t tiff_sample_format(TypeKind kind) {
  return is_complex(kind)          ? SAMPLEFORMAT_COMPLEXIEEEFP
         : is_real(kind)           ? SAMPLEFORMAT_IEEEFP
         : is_signed_integer(kind) ? SAMPLEFORMAT_INT
                                   : SAMPLEFORMAT_UINT;
}

/// Copies `count` runs of `size_bytes` each, as between a plane and interleaved pixels. A stride is the
/// distance from one run's start to the next's.
inline void copy_strided(const std::byte* from, std::size_t from_stride_bytes, std::byte* to,
                         std::size_t to_stride_bytes, std::size_t size_bytes, std::size_t count) {
  const auto copy = [=](auto run_bytes) {
    for (std::size_t index = 0; index < count; ++index)
      std::memcpy(to + index * to_stride_bytes, from + index * from_stride_bytes, run_bytes);
  };
  // A constant size lets the compiler turn each memcpy into one move.
  if (size_bytes == 1) return copy(std::integral_constant<std::size_t, 1>());
  if (size_bytes == 2) return copy(std::integral_constant<std::size_t, 2>());
  if (size_bytes == 4) return copy(std::integral_constant<std::size_t, 4>());
  copy(size_bytes);
}

/// Runs libtiff on clfit's own files, and keeps its errors for the caller.
class TiffHandle {
 public:
  /// Reads or writes some bytes at an offset, and returns how many. It may throw.
  using Transfer =
      std::function<std::size_t(std::uint64_t offset_bytes, char* bytes, std::size_t size_bytes)>;

  /// `mode` is TIFFOpen's. If that fails, get() is null.
  TiffHandle(const char* mode, std::uint64_t size_bytes, Transfer transfer);
  TiffHandle(const TiffHandle&) = delete;
  TiffHandle& operator=(const TiffHandle&) = delete;
  /// Closes the handle without letting libtiff write its directory.
  ~TiffHandle();

  [[nodiscard]] TIFF* get() const { return tiff_; }

  /// Returns libtiff's first error since the last call, or nothing. It rethrows what a transfer threw.
  std::string take_error();
  /// Whether libtiff has asked for bytes past the end.
  [[nodiscard]] bool ran_out() const { return ran_out_; }

 private:
  static tmsize_t on_transfer(thandle_t handle, void* bytes, tmsize_t size_bytes);
  static toff_t on_seek(thandle_t handle, toff_t offset_bytes, int whence);
  template <bool is_warning>
  static int on_message(TIFF* tiff, void* handle, const char* module, const char* format, va_list values);

  Transfer transfer_;
  std::uint64_t offset_bytes_ = 0;
  std::uint64_t size_bytes_;
  bool ran_out_ = false;
  std::string error_;
  std::exception_ptr thrown_;
  TIFF* tiff_ = nullptr;
};

}  // namespace clfit::io
