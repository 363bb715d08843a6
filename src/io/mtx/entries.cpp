#include "io/mtx/entries.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/host/parallel.hpp"
#include "base/text.hpp"
#include "io/convert/convert.hpp"

namespace clfit::io {
namespace {

constexpr bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

/// The length of the blank that starts `text`, or zero. Text pasted from web pages has no-break spaces.
std::size_t blank_bytes(std::string_view text) {
  return is_blank(text.front()) ? 1 : text.starts_with("\xc2\xa0") ? 2 : 0;
}

/// Reads lines in two ways: a quick one for plain entries, and a careful one that decides about all others.
template <class Value>
class LineParser {
 public:
  /// The type of a value, or of the real and imaginary parts of a complex one.
  using Part = std::conditional_t<std::is_integral_v<Value>, Value, double>;

  LineParser(const MarketHeader& header, const NumberType& type)
      : facts_(header.facts),
        index_count_(!header.is_coordinate ? 0
                     : header.is_vector    ? 1
                                           : 2),
        is_integer_(header.field == MarketHeader::Field::integer),
        // The banner says whether the numbers are whole, however they are written.
        type_{type.kind, is_integer_ ? type.rounding : Rounding::requested},
        largest_plain_(is_integer_                  ? exact_whole_limit(type.kind) - 1
                       : type.kind == TypeKind::f64 ? std::numeric_limits<double>::max()
                                                    : std::numeric_limits<float>::max()),
        part_count_(header.field == MarketHeader::Field::pattern ? 0
                    : std::is_same_v<Value, Complex>             ? 2
                                                                 : 1) {}

  /// Returns the start of the next line, or null to leave the line to parse_carefully(). The text must end
  /// with a line end, since only that stops the scans.
  [[gnu::flatten]] const char* parse_quickly(const char* at, const char* end, Entry<Value>& entry) const {
    if (index_count_ > 0 && !scan_index(at, facts_.rows, entry.row)) return nullptr;
    if (index_count_ > 1) {
      if (!is_blank(*at) || !scan_index(at, facts_.columns, entry.column)) return nullptr;
      if (facts_.symmetry == Symmetry::skew_symmetric && entry.row == entry.column) return nullptr;
    }
    std::array<double, 2> parts{1, 0};
    for (std::size_t part = 0; part < part_count_; ++part) {
      if ((index_count_ > 0 || part > 0) && !is_blank(*at)) return nullptr;
      while (is_blank(*at)) ++at;
      // Signs are unpredictable, so they are read without a branch.
      const auto is_negative = static_cast<int>(*at == '-');
      at += is_negative | static_cast<int>(*at == '+');
      if (*at == '-') return nullptr;
      const auto [rest, status] = fast_float::from_chars(at, end, parts[part]);
      if (status != std::errc{} || !(parts[part] <= largest_plain_)) return nullptr;
      if (parts[part] < smallest_plain_ && !is_written_zero({at, rest})) return nullptr;
      parts[part] *= 1 - 2 * is_negative;
      at = rest;
    }
    if (is_integer_ && parts[0] != std::trunc(parts[0])) return nullptr;
    entry.value = value_of(parts);
    while (is_blank(*at)) ++at;
    if (*at == '\n') return at + 1;
    if (*at != '\r') return nullptr;
    return at + 1 != end && at[1] == '\n' ? at + 2 : at + 1;
  }

  /// Reads a line that is not blank or a comment, and returns what is wrong with it, if anything.
  std::optional<LineFault> parse_carefully(std::string_view line, const Fields& fields,
                                           Entry<Value>& entry) const {
    if (fields.count != index_count_ + part_count_) return field_count_fault(line, fields.count);
    if (index_count_ > 0) {
      if (auto fault = parse_index(fields.words[0], "row", facts_.rows, entry.row)) return fault;
    }
    if (index_count_ > 1) {
      if (auto fault = parse_index(fields.words[1], "column", facts_.columns, entry.column)) return fault;
    }
    std::array<Part, 2> parts{1, 0};
    for (std::size_t part = 0; part < part_count_; ++part) {
      if (auto fault = parse_part(fields.words.at(index_count_ + part), parts.at(part))) return fault;
    }
    entry.value = value_of(parts);
    if (index_count_ > 0 && facts_.symmetry == Symmetry::skew_symmetric && entry.row == entry.column &&
        entry.value != Value{}) {
      return LineFault{
          FindingId::broken_symmetry,
          fmt::format("entry ({0}, {0}) is not zero, as the diagonal of a skew-symmetric matrix must be",
                      entry.row + 1),
          "remove the entry, or write the whole matrix as general."};
    }
    return std::nullopt;
  }

 private:
  static Value value_of(const std::array<Part, 2>& parts) {
    if constexpr (std::is_same_v<Value, Complex>) {
      return {parts[0], parts[1]};
    } else {
      return parts[0];
    }
  }

  static bool scan_index(const char*& at, std::uint64_t extent, std::uint64_t& index) {
    while (is_blank(*at)) ++at;
    const char* const start = at;
    std::uint64_t number = 0;
    for (unsigned digit = 0; (digit = static_cast<unsigned char>(*at) - unsigned{'0'}) < 10; ++at)
      number = number * 10 + digit;
    // No digits, or a zero, wrap round to a number past every extent.
    index = number - 1;
    constexpr std::ptrdiff_t most_safe_digits = 18;
    return index < extent && at - start <= most_safe_digits;
  }

  static std::optional<LineFault> parse_index(std::string_view word, std::string_view noun,
                                              std::uint64_t extent, std::uint64_t& index) {
    const std::optional<std::int64_t> number = parse_whole(word);
    if (!number) {
      return LineFault{FindingId::bad_entry,
                       fmt::format("the {} index {} is not a whole number", noun, excerpt(word)),
                       "write indices as plain digits, with spaces between the fields."};
    }
    index = static_cast<std::uint64_t>(*number) - 1;
    if (index < extent) return std::nullopt;
    return LineFault{FindingId::index_out_of_range,
                     fmt::format("{} index {} is out of range: the matrix has {}, counted from 1", noun,
                                 word.substr(0, 40), counted(extent, noun)),
                     *number == 0 ? "if the file counts from 0, add 1 to every index."
                                  : "correct the index or the size line."};
  }

  std::optional<LineFault> parse_part(std::string_view word, Part& part) const {
    if (is_integer_ && is_number_text(word) && !parse_whole(word)) {
      return LineFault{
          FindingId::bad_entry,
          fmt::format("the banner declares integers, but the value {} is not one", excerpt(word)),
          "change integer to real in the banner."};
    }
    if (const auto fault = parse_number(word, type_, part)) return describe_fault(*fault, word, type_.kind);
    if constexpr (std::is_integral_v<Part>) {
      if (Part negative = 0;
          facts_.symmetry == Symmetry::skew_symmetric && __builtin_sub_overflow(0, part, &negative))
        return describe_fault(NumberFault::too_large, fmt::format("-({})", word), type_.kind);
    }
    return std::nullopt;
  }

  [[nodiscard]] LineFault field_count_fault(std::string_view line, std::size_t count) const {
    constexpr std::array index_names{"", "row", "row, column"};
    constexpr std::array value_names{"", "value", "real part, imaginary part"};
    const bool has_separators = line.find_first_of(",;") != std::string_view::npos;
    return {
        FindingId::bad_entry,
        fmt::format("{} has {}, but the banner calls for {} ({}{}{})", excerpt(trimmed(line)),
                    counted(count, "field"), index_count_ + part_count_, index_names.at(index_count_),
                    index_count_ > 0 && part_count_ > 0 ? ", " : "", value_names.at(part_count_)),
        has_separators
            ? "separate the fields with spaces, not commas or semicolons."
            : "put one entry on each line, start comments with %, and check the banner's format and field."};
  }

  MatrixFacts facts_;
  std::size_t index_count_;
  bool is_integer_;
  NumberType type_;
  /// Magnitudes outside this range may not fit the type, so they are left to parse_carefully().
  double smallest_plain_ =
      type_.kind == TypeKind::f64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
  double largest_plain_;
  std::size_t part_count_;
};

/// Whole lines that one thread parses. It has a cache line of its own, since that thread keeps changing it.
template <class Value>
struct alignas(64) Chunk {
  std::string_view text;
  std::vector<Entry<Value>> entries;
  std::uint64_t line_count = 0;  ///< The lines read, including a faulty one at which parsing stopped.
  std::optional<LineFault> fault;

  void parse(const LineParser<Value>& parser, std::uint64_t most_entries) {
    entries.clear();
    line_count = 0;
    const bool has_end = !text.empty() && is_line_end(text.back());
    const char* const end = text.data() + text.size();
    for (const char* at = text.data(); at != end && entries.size() < most_entries;) {
      ++line_count;
      Entry<Value>& entry = entries.emplace_back();
      // parse_quickly() reads doubles, which would change large integers.
      if constexpr (!std::is_integral_v<Value>) {
        if (const char* next = has_end ? parser.parse_quickly(at, end, entry) : nullptr) {
          at = next;
          continue;
        }
      }
      std::string_view rest(at, end);
      const std::string_view line = take_line(rest);
      const Fields fields(line);
      at = rest.data();
      if (fields.count > 0) fault = parser.parse_carefully(line, fields, entry);
      if (fields.count == 0 || fault) entries.pop_back();
      if (fault) return;
    }
  }
};

/// Returns the last value in `lines` if the values near their end all have one fixed format, as printed by %e
/// or %f. Otherwise it returns an empty string.
std::string value_in_fixed_format(std::string_view lines) {
  constexpr std::size_t sample_bytes = 4_KiB;
  if (lines.size() > sample_bytes) {
    lines.remove_prefix(lines.size() - sample_bytes);
    take_line(lines);
  }
  std::string_view latest;
  std::size_t count = 0;
  bool is_padded = false;
  while (!lines.empty()) {
    const Fields fields(take_line(lines));
    if (fields.count == 0) continue;
    const std::string_view value = fields.words.at(fields.count - 1);
    if (count++ > 0 && printed_form(value) != printed_form(latest)) return {};
    is_padded = is_padded || value.ends_with('0') || value.find_first_of("eEdD") != std::string_view::npos;
    latest = value;
  }
  return std::string(count > 1 && is_padded && printed_form(latest).starts_with(".000000") ? latest : "");
}

/// While the chunks of one block are parsed, the next block is read and the last one's entries are delivered.
template <class Value>
class EntryReader {
 public:
  EntryReader(LineReader& lines, const MarketHeader& header, const NumberType& type)
      : lines_(lines), header_(header), parser_(header, type) {}

  void run(const EntrySink<Value>& sink) {
    std::vector<Chunk<Value>> parsing;
    std::vector<Chunk<Value>> parsed;
    const auto deliver = [&] {
      for (const Chunk<Value>& chunk : parsed) sink(chunk.entries);
    };
    for (std::string_view block = lines_.next_block(); !block.empty(); std::swap(parsing, parsed)) {
      require_line_within_limit({last_.name, last_.line + 1}, block);
      split(block, parsing);
      parallel_for(parsing.size() + 2, [&](std::size_t task) {
        if (task == 0) block = lines_.next_block();
        if (task == 1) deliver();
        if (task >= 2) parsing[task - 2].parse(parser_, unlimited);
      });
      for (Chunk<Value>& chunk : parsing) account_for(chunk);
      refuse_cut_number(parsing.back().text);
    }
    if (entry_count_ != header_.facts.entries && entry_count_ != header_.entries_with_diagonal) {
      refuse_at(last_, FindingId::truncated_file,
                fmt::format("the file ends after {}, but {}: it is truncated, or the size line is wrong",
                            counted_entries(entry_count_), declaration()),
                "copy or download the file again, or correct the size line.");
    }
    deliver();
  }

 private:
  static void split(std::string_view block, std::vector<Chunk<Value>>& chunks) {
    constexpr std::size_t chunk_bytes = 128_KiB;
    std::size_t count = 0;
    for (; !block.empty(); ++count) {
      std::string_view rest = block.substr(std::min(chunk_bytes, block.size()));
      take_line(rest);
      if (count == chunks.size()) chunks.emplace_back();
      chunks[count].text = block.substr(0, block.size() - rest.size());
      block = rest;
    }
    chunks.resize(count);
  }

  [[nodiscard]] std::string declaration() const {
    return fmt::format("the size line (line {}) calls for {}{}", header_.size_line.line,
                       counted_entries(header_.facts.entries),
                       header_.entries_with_diagonal == header_.facts.entries
                           ? ""
                           : fmt::format(", or {} with the diagonal", header_.entries_with_diagonal));
  }

  /// Must see the chunks in file order, since it numbers their lines. Refuses the first wrong line.
  void account_for(Chunk<Value>& chunk) {
    const std::uint64_t entries_left = header_.entries_with_diagonal - entry_count_;
    if (chunk.entries.size() > entries_left) {
      chunk.fault.reset();
      chunk.parse(parser_, entries_left + 1);
      refuse_at({last_.name, last_.line + chunk.line_count}, FindingId::too_many_entries,
                fmt::format("this is entry {}, but {}", header_.entries_with_diagonal + 1, declaration()),
                "correct the size line or the banner's symmetry, or remove the extra lines.");
    }
    last_.line += chunk.line_count;
    entry_count_ += chunk.entries.size();
    if (!chunk.fault) return;
    const bool is_unfinished = !is_line_end(chunk.text.back()) && chunk.fault->id == FindingId::bad_entry;
    if (is_unfinished && entries_left > 0 && is_cut_short(chunk.text)) {
      refuse_truncated(last_, fmt::format("it ends in the middle of entry {} of {}, at {}", entry_count_ + 1,
                                          header_.facts.entries, excerpt(chunk.text)));
    }
    refuse_at(last_, chunk.fault->id, chunk.fault->cause, chunk.fault->fix);
  }

  /// The format has no end mark, and a last line may lack its end. So only the way that the values before it
  /// were printed can show that the last one has lost digits. `lines` parsed without error, and end a block.
  void refuse_cut_number(std::string_view lines) {
    if (is_line_end(lines.back())) {
      fixed_value_ = value_in_fixed_format(lines);
      return;
    }
    const Fields fields(lines);
    if (fields.count == 0) return;
    const std::string_view value = fields.words.at(fields.count - 1);
    const std::string form = printed_form(value);
    const std::string usual_form = printed_form(fixed_value_);
    if (value.end() != lines.end() || form == usual_form || !usual_form.starts_with(form)) return;
    refuse_at(
        last_, FindingId::truncated_file,
        fmt::format(
            "the file is truncated: it stops at the value {}, though those before it are printed like {}",
            excerpt(value), excerpt(fixed_value_)),
        "copy or download the file again. If that value is whole, end its line.");
  }

  /// Whether a faulty last line could be the start of a valid one.
  [[nodiscard]] bool is_cut_short(std::string_view line) const {
    for (const char* ending : {"1", " 1", "1 1", " 1 1", " 1 1 1"}) {
      const std::string completed = std::string(line) + ending;
      Entry<Value> entry{};
      if (!parser_.parse_carefully(completed, Fields(completed), entry)) return true;
    }
    return false;
  }

  LineReader& lines_;
  const MarketHeader& header_;
  LineParser<Value> parser_;
  Place last_ = header_.size_line;  ///< The last line accounted for.
  std::uint64_t entry_count_ = 0;
  std::string fixed_value_;  ///< What value_in_fixed_format() gave for the latest block of whole lines.
};

}  // namespace

Fields::Fields(std::string_view line) {
  line = line.substr(0, line.find('%'));
  while (!line.empty()) {
    std::size_t length = 0;
    while (length < line.size() && blank_bytes(line.substr(length)) == 0) ++length;
    if (length > 0 && count++ < words.size()) words.at(count - 1) = line.substr(0, length);
    line.remove_prefix(length > 0 ? length : blank_bytes(line));
  }
}

template <class Value>
void read_market_entries(LineReader& lines, const MarketHeader& header, const NumberType& type,
                         const EntrySink<Value>& sink) {
  EntryReader<Value>(lines, header, type).run(sink);
}

template void read_market_entries(LineReader&, const MarketHeader&, const NumberType&,
                                  const EntrySink<double>&);
template void read_market_entries(LineReader&, const MarketHeader&, const NumberType&,
                                  const EntrySink<Complex>&);
template void read_market_entries(LineReader&, const MarketHeader&, const NumberType&,
                                  const EntrySink<std::int64_t>&);
template void read_market_entries(LineReader&, const MarketHeader&, const NumberType&,
                                  const EntrySink<std::uint64_t>&);

}  // namespace clfit::io
