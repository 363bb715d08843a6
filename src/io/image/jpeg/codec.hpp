// What reading and writing JPEG share.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <string_view>

// After <cstdio>, which these need.
#include <jerror.h>
#include <jpeglib.h>

#include "io/image/formats.hpp"

namespace clfit::io {

/// A kind of segment: its marker, and how its contents start.
struct JpegSegmentKind {
  int marker;
  std::string_view prefix;
};

inline constexpr JpegSegmentKind exif_segment{JPEG_APP0 + 1, {"Exif\0\0", 6}};
inline constexpr JpegSegmentKind xmp_segment{JPEG_APP0 + 1, {"http://ns.adobe.com/xap/1.0/\0", 29}};
inline constexpr JpegSegmentKind photoshop_segment{JPEG_APP0 + 13, {"Photoshop 3.0\0", 14}};
/// The index of an MPO file's images. Its offsets count from the end of the prefix.
inline constexpr JpegSegmentKind mpo_segment{JPEG_APP0 + 2, {"MPF\0", 4}};
inline constexpr std::uint16_t mpo_entries_tag = 0xb002;
inline constexpr std::size_t mpo_entry_bytes = 16;
/// The name of the Segment that holds a frame's image type from the MPO index.
inline constexpr std::string_view mpo_type_name = "MPO type";

enum : std::uint8_t { aspect_only = 0, per_inch = 1, per_centimetre = 2 };

inline std::array<char, JMSG_LENGTH_MAX> message_of(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  codec->err->format_message(codec, message.data());
  return message;
}

/// JPEG files hold CMYK as Photoshop writes it, with 0 for full ink.
inline void invert_inks(std::byte* row, std::size_t size_bytes) {
  std::transform(row, row + size_bytes, row, [](std::byte ink) { return ~ink; });
}

/// Destroys a libjpeg codec. That is safe even if it has not been created yet, since it starts as zeros.
template <class Codec>
struct OwnedCodec : Codec {
  OwnedCodec() : Codec{} {}
  OwnedCodec(const OwnedCodec&) = delete;
  OwnedCodec& operator=(const OwnedCodec&) = delete;
  ~OwnedCodec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<Codec*>(this))); }
};

}  // namespace clfit::io
