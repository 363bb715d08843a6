#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "accel/hls/describe_kernel.hpp"
#include "base/bytes.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "io/file/error.hpp"
#include "io/text/line_reader.hpp"

namespace clfit::accel {
namespace {

/// Removes the first word from `text`, and returns it.
std::string_view take_word(std::string_view& text) {
  text = trimmed(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = trimmed(text.substr(word.size()));
  return word;
}

/// Macros are X<KERNEL>_<BUNDLE>_ADDR_<PORT>_DATA and ..._BITS_<PORT>_DATA. The comments above them list the
/// same registers, and alone say which are outputs and what the control register's bits are.
class HeaderReader {
 public:
  HeaderReader(std::string_view bytes, const std::string& source_name) : source_name_(source_name) {
    if (bytes.size() > 1_MiB)
      refuse_header(0, "the file is larger than 1 MiB, unlike any HLS header", give_generated_header);
    const std::string decoded = decode_text_file(bytes, source_name);
    std::string_view text = decoded;
    if (text.find('\0') != std::string_view::npos)
      refuse_header(0, "the file is binary, or UTF-16 text without a byte-order mark", use_as_written);
    while (!text.empty()) {
      ++line_;
      read_line(io::take_line(text));
    }
  }

  HlsHeader interpret() {
    const std::string prefix = find_prefix();
    HlsHeader header{.source_name = source_name_, .kernel_name = kernel_name(prefix), .protocol = protocol_};
    for (const auto& [name, macro] : macros_) {
      if (name.starts_with(prefix + "_addr_")) {
        read_register(prefix, name.substr(prefix.size() + 6), macro, header.ports);
      } else if (name.ends_with("_data") && !name.starts_with(prefix + "_bits_")) {
        refuse_header(
            macro.line, "this register is on another AXI4-Lite interface than the control register",
            "put all ports into one: #pragma HLS INTERFACE s_axilite port=NAME bundle=control, also "
            "for pointers and for return.");
      }
    }
    std::ranges::sort(header.ports, {}, &HlsPort::offset);
    for (const auto& [offset, listed] : listed_) {
      if (listed.output || std::ranges::binary_search(header.ports, offset, {}, &HlsPort::offset)) continue;
      refuse_header(listed.line,
                    fmt::format("register {:#x} is listed, but no macro gives its address", offset),
                    "the file may be cut short or edited; copy it again.");
    }
    return header;
  }

 private:
  static constexpr const char* give_generated_header =
      "give x<kernel>_hw.h, which the HLS tool writes to impl/ip/drivers/<kernel>_v1_0/src.";
  static constexpr const char* use_as_written = "use the header as the HLS tool wrote it.";
  static constexpr const char* copy_again = "the file may be cut short; copy it again.";

  struct Macro {
    std::string value;
    std::uint64_t line;
  };

  struct Listed {
    std::string name;
    std::uint64_t line;
    bool output = false;
  };

  [[noreturn]] void refuse_header(std::uint64_t line, std::string_view cause, std::string fix) const {
    io::refuse_at({source_name_, line}, FindingId::bad_hls_header, cause, std::move(fix));
  }

  void read_line(std::string_view line) {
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
    read_code(trimmed(code));
  }

  void read_code(std::string_view code) {
    if (!code.starts_with('#')) return;
    code.remove_prefix(1);
    if (take_word(code) != "define") return;
    const std::string name = lower_case(take_word(code));
    if (name.find("_addr_") == std::string::npos && name.find("_bits_") == std::string::npos) return;
    const auto [entry, added] = macros_.try_emplace(name, Macro{std::string(code), line_});
    // The tools repeat the name that ends with "_data_", once for each further word of a wide port.
    if (!added && entry->second.value != code && !name.ends_with('_')) {
      refuse_header(line_, fmt::format("this macro has another value on line {}", entry->second.line),
                    "keep one, or rename ports whose names differ only in letter case.");
    }
  }

  void read_comment(std::string_view comment) {
    comment = trimmed(comment.substr(std::min(comment.find_first_not_of("/* \t"), comment.size())));
    const std::string_view whole = comment;
    const std::string_view first = take_word(comment);
    if (const auto offset = parse_address(first); offset && first.starts_with("0x")) {
      if (*offset == 0 && is_identifier(last_comment_)) bundle_ = lower_case(last_comment_);
      in_control_register_ = *offset == 0;
      read_register_title(*offset, comment);
    } else if (first == "bit" && in_control_register_) {
      if (comment.find("ap_continue") != std::string_view::npos) protocol_ = Protocol::ap_ctrl_chain;
      if (comment.find("ap_start") != std::string_view::npos && !protocol_) protocol_ = Protocol::ap_ctrl_hs;
    } else if (first == "bit" && current_ != nullptr && comment.ends_with("(Read)")) {
      current_->output = true;
    }
    if (!whole.empty()) last_comment_ = whole;
  }

  /// Reads ": Data signal of NAME". A wide port repeats that title for each of its words.
  void read_register_title(std::uint64_t offset, std::string_view title) {
    for (const std::string_view word : {":", "Data", "signal", "of"}) {
      if (take_word(title) == word) continue;
      current_ = nullptr;
      return;
    }
    if (current_ != nullptr && current_->name == title) return;
    current_ = &listed_.try_emplace(offset, Listed{std::string(title), line_}).first->second;
  }

  [[nodiscard]] std::string find_prefix() const {
    constexpr std::string_view suffix = "_addr_ap_ctrl";
    std::string prefix;
    for (const auto& [name, macro] : macros_) {
      if (!name.ends_with(suffix)) continue;
      if (!prefix.empty()) {
        refuse_header(macro.line, "the file describes more than one kernel",
                      "give each kernel's own header.");
      }
      if (number(macro) != 0)
        refuse_header(macro.line, "the control register is not at offset 0", give_generated_header);
      prefix = name.substr(0, name.size() - suffix.size());
    }
    if (macros_.empty()) refuse_header(0, "the file defines no HLS registers", give_generated_header);
    if (prefix.empty()) {
      refuse_header(
          0, "the kernel has no control register, so nothing can start it",
          "build it as ap_ctrl_hs or ap_ctrl_chain, with #pragma HLS INTERFACE s_axilite port=return.");
    }
    return prefix;
  }

  /// A macro does not mark where the kernel's name ends and the bundle's begins, so this takes the bundle's
  /// name from the comments, or the kernel's from the file's name.
  [[nodiscard]] std::string kernel_name(const std::string& prefix) const {
    const std::string file = lower_case(std::filesystem::path(source_name_).stem().string());
    std::size_t end = prefix.rfind('_');
    if (prefix.ends_with("_" + bundle_)) {
      end = prefix.size() - bundle_.size() - 1;
    } else if (file.ends_with("_hw") && prefix.starts_with(file.substr(0, file.size() - 2))) {
      end = file.size() - 3;
    }
    const std::string name = prefix.substr(0, end);
    return name.starts_with('x') ? name.substr(1) : name;
  }

  [[nodiscard]] std::uint64_t number(const Macro& macro) const {
    std::string_view text = macro.value;
    if (text.starts_with('(') && text.ends_with(')')) text = trimmed(text.substr(1, text.size() - 2));
    const auto value = parse_address(text.substr(0, text.find_last_not_of("uUlL") + 1));
    if (!value) refuse_header(macro.line, io::excerpt(macro.value) + " is not a number", use_as_written);
    return *value;
  }

  void read_register(const std::string& prefix, const std::string& name, const Macro& macro,
                     std::vector<HlsPort>& ports) const {
    if (name.ends_with("_base")) {
      refuse_header(macro.line, "an array lies in the unit's own registers, where no OpenCL buffer can be",
                    "make it a pointer to memory: #pragma HLS INTERFACE m_axi port=NAME offset=slave.");
    }
    if (!name.ends_with("_data")) return;
    HlsPort port{.name = name.substr(0, name.size() - 5), .offset = number(macro)};
    if (const auto listed = listed_.find(port.offset); listed != listed_.end()) {
      if (listed->second.output) return;
      if (lower_case(listed->second.name) == port.name) port.name = listed->second.name;
    }
    if (macros_.contains(prefix + "_addr_" + lower_case(port.name) + "_ctrl")) {
      refuse_header(macro.line, fmt::format("port {} has a handshake of its own", io::excerpt(port.name)),
                    "build it as a plain input (ap_none), or leave it out of the header if it is an output.");
    }
    const auto bits = macros_.find(prefix + "_bits_" + name);
    if (bits == macros_.end())
      refuse_header(macro.line, "no BITS macro gives the width of port " + io::excerpt(port.name),
                    copy_again);
    port.bits = number(bits->second);
    if (port.offset == 0 || port.bits == 0)
      refuse_header(macro.line, "port " + io::excerpt(port.name) + " has offset or width 0", copy_again);
    ports.push_back(std::move(port));
  }

  const std::string& source_name_;
  std::map<std::string, Macro> macros_;  ///< The keys are the names in lower case.
  std::map<std::uint64_t, Listed> listed_;
  std::optional<Protocol> protocol_;
  std::string bundle_;

  std::uint64_t line_ = 0;
  bool in_block_comment_ = false;
  bool in_control_register_ = false;
  Listed* current_ = nullptr;
  std::string last_comment_;
};

}  // namespace

HlsHeader parse_hls_header(std::string_view bytes, const std::string& source_name) {
  return HeaderReader(bytes, source_name).interpret();
}

}  // namespace clfit::accel
