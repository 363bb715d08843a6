#include "io/text/line_reader.hpp"

#include <algorithm>
#include <utility>

namespace clfit::io {

std::string_view take_line(std::string_view& text) {
  const std::string_view line =
      text.substr(0, std::find_if(text.begin(), text.end(), is_line_end) - text.begin());
  text.remove_prefix(line.size());
  if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  return line;
}

std::optional<std::string_view> LineReader::next_line() {
  if (lines_.empty()) {
    lines_ = next_block();
    if (lines_.empty()) return std::nullopt;
    require_line_within_limit({place_.name, place_.line + 1}, lines_);
  }
  ++place_.line;
  return take_line(lines_);
}

std::string_view LineReader::next_block() {
  if (!lines_.empty()) return std::exchange(lines_, {});
  std::swap(buffers_[0], buffers_[1]);
  char* const start = buffers_[0].as<char>();
  const std::size_t carried = partial_.copy(start, block_bytes);
  const std::string_view text(start, carried + input_.read({start + carried, block_bytes - carried}));
  // A CR at the very end of the buffer may be half of a CRLF.
  const bool may_split_end = text.size() == block_bytes && text.back() == '\r';
  const std::size_t last_end = text.substr(0, text.size() - (may_split_end ? 1 : 0)).find_last_of("\r\n");
  const std::size_t whole_bytes = last_end == std::string_view::npos ? text.size() : last_end + 1;
  partial_ = text.substr(whole_bytes);
  return text.substr(0, whole_bytes);
}

void require_line_within_limit(const Place& place, std::string_view block) {
  if (block.size() < LineReader::block_bytes || is_line_end(block.back())) return;
  refuse_at(
      place, FindingId::line_too_long,
      "the line " + excerpt(block) + " is longer than the limit of " + format_bytes(LineReader::block_bytes),
      "put each entry on a line of its own, and check that the file is not damaged.");
}

}  // namespace clfit::io
