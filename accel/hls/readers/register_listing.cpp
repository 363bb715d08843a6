#include "accel/hls/readers/register_listing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "io/text/line_reader.hpp"

namespace clfit::accel {
namespace {

/// Removes `words` from the start of `text` if it starts with them, however they are spaced.
bool take_words(std::string_view& text, std::initializer_list<std::string_view> words) {
  std::string_view rest = text;
  if (!std::ranges::all_of(words, [&](std::string_view word) { return take_word(rest) == word; }))
    return false;
  text = rest;
  return true;
}

class ListingReader {
 public:
  explicit ListingReader(const std::string& source_name) : place_{source_name} {}

  /// Returns the line without its comments.
  std::string read_line(std::string_view line) {
    ++place_.line;
    std::string code;
    while (!line.empty()) {
      if (in_block_comment_) {
        const std::size_t end = line.find("*/");
        read_comment(line.substr(0, end));
        if (end == std::string_view::npos) break;
        in_block_comment_ = false;
        line.remove_prefix(end + 2);
      } else if (line.starts_with("//")) {
        read_comment(line);
        break;
      } else {
        in_block_comment_ = line.starts_with("/*");
        code += in_block_comment_ ? ' ' : line.front();
        line.remove_prefix(in_block_comment_ ? 2 : 1);
      }
    }
    return code;
  }

  [[nodiscard]] std::uint64_t line() const { return place_.line; }
  std::vector<RegisterListing> listings() && { return std::move(listings_); }

 private:
  void read_comment(std::string_view comment) {
    comment = trimmed(comment.substr(std::min(comment.find_first_not_of("/* \t"), comment.size())));
    const std::string_view whole = comment;
    const std::string_view first = take_word(comment);
    const auto offset = first.starts_with("0x") ? parse_address(first) : std::nullopt;
    if (offset) {
      read_title(*offset, comment);
    } else if (first == "bit" && in_control_register_) {
      std::optional<Protocol>& protocol = listings_.back().protocol;
      if (comment.find("ap_continue") != std::string_view::npos) protocol = Protocol::ap_ctrl_chain;
      if (comment.find("ap_start") != std::string_view::npos && !protocol) protocol = Protocol::ap_ctrl_hs;
    } else if (first == "bit" && in_data_word_) {
      read_bits(comment);
    }
    if (!whole.empty()) last_comment_ = whole;
  }

  /// Reads ": Data signal of NAME" and the like. A wide port repeats that title for each of its words.
  void read_title(std::uint64_t offset, std::string_view title) {
    if (offset == 0 || listings_.empty()) {
      if (listings_.size() == 2) refuse_third_interface(place_);
      listings_.push_back({.bundle = is_identifier(last_comment_) ? lower_case(last_comment_) : ""});
      current_ = nullptr;
    }
    in_control_register_ = offset == 0;
    const bool follows_data = std::exchange(in_data_word_, take_words(title, {":", "Data", "signal", "of"}));
    if (!in_data_word_) {
      if (current_ != nullptr && take_words(title, {":", "Control", "signal", "of"}) &&
          title == current_->name)
        current_->has_handshake = true;
    } else if (follows_data && current_ != nullptr && current_->name == title &&
               offset == current_offset_ + 4 * current_->word_count) {
      ++current_->word_count;
    } else {
      const ListedRegister listed{.name = std::string(title), .line = place_.line};
      current_ = &listings_.back().registers.try_emplace(offset, listed).first->second;
      current_offset_ = offset;
      if (listings_.back().registers.size() > max_listed_registers) refuse_register_count(place_);
    }
  }

  /// Reads "31~0 - NAME[63:32] (Read/Write)".
  void read_bits(std::string_view text) {
    if (text.ends_with("(Read)")) current_->output = true;
    const std::size_t open = text.find('[');
    if (open == std::string_view::npos) return;
    text.remove_prefix(open + 1);
    if (const auto highest = parsed_number<std::uint32_t>(text.substr(0, text.find_first_of(":]"))))
      current_->bits = std::max(current_->bits, std::uint64_t{*highest} + 1);
  }

  io::Place place_;
  std::vector<RegisterListing> listings_;
  bool in_block_comment_ = false;
  bool in_control_register_ = false;
  bool in_data_word_ = false;
  ListedRegister* current_ = nullptr;
  std::uint64_t current_offset_ = 0;
  std::string last_comment_;
};

}  // namespace

std::vector<RegisterListing> read_listings(
    std::string_view bytes, const std::string& source_name,
    const std::function<void(std::string_view, std::uint64_t)>& read_code) {
  constexpr const char* use_as_written = "use the file as the HLS tool wrote it.";
  if (bytes.size() > 1_MiB)
    refuse_hls_file({source_name}, "the file is larger than 1 MiB, unlike any list of registers",
                    use_as_written);
  const std::string decoded = decode_text_file(bytes, source_name);
  std::string_view text = decoded;
  if (text.find('\0') != std::string_view::npos)
    refuse_hls_file({source_name}, "the file is binary, or UTF-16 text without a byte-order mark",
                    use_as_written);
  ListingReader reader(source_name);
  while (!text.empty()) {
    const std::string code = reader.read_line(io::take_line(text));
    read_code(trimmed(code), reader.line());
  }
  return std::move(reader).listings();
}

std::string_view take_word(std::string_view& text) {
  text = trimmed(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = trimmed(text.substr(word.size()));
  return word;
}

std::string without_doubled_name(const std::string& name) {
  const std::string half = name.substr(0, name.size() / 2);
  return !half.empty() && name == half + "_" + half ? half : name;
}

void refuse_hls_file(const io::Place& place, std::string_view cause, std::string fix) {
  io::refuse_at(place, FindingId::bad_hls_header, cause, std::move(fix));
}

void refuse_without_control(const io::Place& place) {
  refuse_hls_file(
      place, "the kernel has no control register, so nothing can start it",
      "build it as ap_ctrl_hs or ap_ctrl_chain, with #pragma HLS INTERFACE s_axilite port=return.");
}

void refuse_array_in_registers(const io::Place& place) {
  refuse_hls_file(place, "an array lies in the unit's own registers, where no OpenCL buffer can be",
                  "make it a pointer to memory: #pragma HLS INTERFACE m_axi port=NAME offset=slave.");
}

void refuse_handshake(const io::Place& place, std::string_view port_name) {
  refuse_hls_file(place, fmt::format("port {} has a handshake of its own", io::excerpt(port_name)),
                  "build it as a plain input (ap_none), or leave it out of the file if it is an output.");
}

void refuse_register_count(const io::Place& place) {
  refuse_hls_file(place, fmt::format("the kernel has more than {} registers", max_listed_registers),
                  "let it read its values from a buffer.");
}

void refuse_third_interface(const io::Place& place) {
  refuse_hls_file(place, "the kernel has more than two AXI4-Lite interfaces",
                  "put all ports into one: #pragma HLS INTERFACE s_axilite port=NAME bundle=control, also "
                  "for pointers and for return.");
}

}  // namespace clfit::accel
