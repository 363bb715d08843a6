// Text, a line or a block of whole lines at a time. Lines end with LF, CRLF or CR.
#pragma once

#include <array>
#include <cstdint>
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
  /// Also the limit on a line's length.
  static constexpr std::size_t block_bytes = 4_MiB;

  explicit LineReader(Input& input) : input_(input), place_{input.name()} {}

  /// The next line, without its end; nothing after the last.
  std::optional<std::string_view> next_line();

  /// The next lines, valid until the second call from now; empty after the last.
  /// The file's last line, and one past the limit, have no end and come as a block of their own.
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
