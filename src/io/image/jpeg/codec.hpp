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

/// The base of a class `Self` that owns a libjpeg codec, and that the codec's callbacks work on.
template <class Self, class Codec>
class JpegOwner {
 public:
  JpegOwner(const JpegOwner&) = delete;
  JpegOwner& operator=(const JpegOwner&) = delete;

 protected:
  JpegOwner() {
    codec_.err = jpeg_std_error(&errors_);
    codec_.client_data = this;
  }
  /// This is safe even if the codec has not been created yet, since it starts as zeros.
  ~JpegOwner() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&codec_)); }

  static Self& self_of(const auto* codec) {
    return static_cast<Self&>(*static_cast<JpegOwner*>(codec->client_data));
  }

  ErrorTrap trap_;
  jpeg_error_mgr errors_{};
  Codec codec_{};
};

}  // namespace clfit::io
