// What reading and writing PNG share.
#pragma once

#include <png.h>

#include <memory>
#include <string>
#include <string_view>

#include "io/archive/inflate.hpp"
#include "io/image/formats.hpp"

namespace clfit::io {

inline constexpr std::string_view png_signature = "\x89PNG\r\n\x1a\n";
inline constexpr std::string_view png_xmp_keyword = "XML:com.adobe.xmp";
/// PNG stores gamma and chromaticities as multiples of one over this.
inline constexpr std::uint32_t png_fraction_denominator = 100000;
inline constexpr double inches_per_metre = 1 / 0.0254;

/// Lets libpng read or write any size and any legal profile, and pass over harmless errors.
inline void make_lenient(png_structp png) {
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_benign_errors(png, 1);
  png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
}

inline void ignore_png_warning(png_structp /*png*/, png_const_charp /*message*/) {}

/// Returns the bytes of a chunk, with its size and checksum.
inline std::string png_chunk(std::string_view type, std::string_view contents) {
  const std::string body = std::string(type).append(contents);
  return number_bytes(contents.size(), 4) + body + number_bytes(checksum_of(body), 4);
}

/// Decodes the IDAT chunks, which hold `packed_bytes` together. If `icc_profile` is not null, it gets the
/// file's colour profile, provided that this is sound and suits the colours.
std::shared_ptr<SequentialDecoder> decode_png(const StoredBytes& file, std::uint64_t packed_bytes,
                                              std::string* icc_profile = nullptr);

}  // namespace clfit::io
