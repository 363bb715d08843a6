// The frames of an animated PNG, which libpng does not read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/file/memory.hpp"
#include "io/image/image.hpp"

namespace clfit::io {

/// Where a chunk lies in its file.
struct PngChunkPlace {
  std::string type;
  std::uint64_t offset = 0;  ///< It points at the contents, after the size and type.
  std::uint64_t size_bytes = 0;
};

/// Refuses a chunk whose checksum is wrong.
std::string read_chunk(const StoredBytes& file, const PngChunkPlace& chunk);

/// A frame is stored as a part of the picture, to be drawn over what earlier frames have left. Each is given
/// here as the whole picture that a viewer shows, since a blur reaches beyond the part.
class PngAnimation {
 public:
  /// `page` describes the image of the IDAT chunks, which is the first frame.
  PngAnimation(const StoredBytes& file, const std::vector<PngChunkPlace>& chunks, const PageInfo& page);

  [[nodiscard]] std::size_t frame_count() const { return frames_.size(); }
  /// Returns the four bytes that say how long the frame shows, or nothing for a first image that is not part
  /// of the animation.
  [[nodiscard]] std::string delay_of(std::size_t frame) const;
  /// Returns the picture's rows, which are valid until the next call. It is fastest in frame order.
  const std::byte* draw(std::size_t frame);

 private:
  struct Frame {
    std::string control;  ///< The contents of its fcTL chunk.
    std::vector<PngChunkPlace> data;
    Interval rows;
    Interval columns;
  };

  void add_frame(std::string control);
  /// Returns the frame's part of the picture as a PNG file of its own, which libpng can decode.
  [[nodiscard]] std::string as_png(const Frame& frame) const;
  void draw_next();

  const StoredBytes& file_;
  PageInfo page_;
  std::string header_;
  std::string palette_chunks_;
  std::vector<Frame> frames_;
  std::size_t drawn_count_ = 0;
  Pages canvas_;
  /// The pixels that replace the last frame's part before the next is drawn. It is empty if that part stays.
  std::vector<std::byte> restored_;
};

}  // namespace clfit::io
