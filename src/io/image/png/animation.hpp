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
  std::uint64_t offset = 0;  ///< Of its contents.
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
  /// The four bytes that say how long the frame shows. Empty for a first image that is no part of the
  /// animation.
  [[nodiscard]] std::string delay_of(std::size_t frame) const;
  /// The picture's rows, which last until the next call. Fastest in order.
  const std::byte* draw(std::size_t frame);

 private:
  struct Frame {
    std::string control;  ///< The contents of its fcTL chunk.
    std::vector<PngChunkPlace> data;
    Interval rows;
    Interval columns;
  };

  void add_frame(std::string control);
  /// The frame's part as a file of its own.
  [[nodiscard]] std::string as_png(const Frame& frame) const;
  void draw_next();

  const StoredBytes& file_;
  PageInfo page_;
  std::string header_;
  std::string palette_chunks_;
  std::vector<Frame> frames_;
  std::size_t drawn_count_ = 0;
  Pages canvas_;
  /// What the last frame's part becomes before the next is drawn; empty if it stays.
  std::vector<std::byte> restored_;
};

}  // namespace clfit::io
