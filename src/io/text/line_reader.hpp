// Text, a line or a block of whole lines at a time. Lines end with LF, CRLF or CR.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/bytes.hpp"
#include "io/file/input.hpp"
#include "io/file/memory.hpp"

namespace clfit::io {

/// Removes the first line from `text`, and returns it without its end.
std::string_view take_line(std::string_view& text);

class LineReader {
 public:
  /// The size of one read, which is also the limit on a line's length.
  static constexpr std::size_t block_bytes = 4_MiB;

  explicit LineReader(Input& input) : input_(input), place_{input.name()} {}

  /// Returns the next line without its line end, or nothing after the last.
  std::optional<std::string_view> next_line();

  /// Returns the next whole lines, which stay valid until the call after next, or an empty view at the end.
  /// A line without a line end, which is the file's last or is too long, comes as a block of its own.
  std::string_view next_block();

  /// The file, and the line that next_line() gave last.
  [[nodiscard]] const Place& place() const { return place_; }

 private:
  Input& input_;
  Place place_;
  std::array<Pages, 2> buffers_{Pages(block_bytes), Pages(block_bytes)};
  std::string_view lines_;    ///< Whole lines that were read but not handed out.
  std::string_view partial_;  ///< The start of the line after those.
};

/// Refuses a block from next_block() that is part of one overlong line. `place` names its first line.
void require_line_within_limit(const Place& place, std::string_view block);

constexpr bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }

}  // namespace clfit::io
