// Reads a Matrix Market file as a sparse matrix or as a dense array.
#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/text.hpp"
#include "io/csr/matrix.hpp"
#include "io/file/scratch.hpp"
#include "io/formats.hpp"
#include "io/mtx/entries.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {
namespace {

const char* const banner_fix =
    "start the file with a line like \"%%MatrixMarket matrix coordinate real general\".";

template <class Meaning>
Meaning banner_word(const Place& place, std::string_view word,
                    std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
  std::string known;
  for (const auto& [name, meaning] : choices) {
    if (lower_case(word) == name) return meaning;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", name);
  }
  refuse_at(place, FindingId::bad_banner,
            fmt::format("the banner has {} where it needs one of: {}", excerpt(word), known), banner_fix);
}

/// The words of the banner, which may have blank lines and comments before it.
Fields find_banner(LineReader& lines) {
  while (const auto line = lines.next_line()) {
    const std::string_view text = trimmed(*line);
    if (text.empty()) continue;
    if (!text.starts_with('%')) {
      refuse_at(
          lines.place(), FindingId::unsupported_format,
          fmt::format("the file starts with {}, and has no %%MatrixMarket banner before that", excerpt(text)),
          fmt::format("if it is a plain table of numbers, end its name in .txt; otherwise {}", banner_fix));
    }
    const Fields fields(text.substr(std::min(text.find_first_not_of('%'), text.size())));
    if (!lower_case(fields.words[0]).starts_with("matrixmarket")) continue;
    if (fields.count == fields.words.size()) return fields;
    refuse_at(lines.place(), FindingId::bad_banner,
              fmt::format("the banner {} has {}, not 5: it names the object, format, field and symmetry",
                          excerpt(text), counted(fields.count, "word")),
              banner_fix);
  }
  refuse_at({lines.place().name}, FindingId::unsupported_format,
            "the file has only blank lines and comments, and no %%MatrixMarket banner", banner_fix);
}

MarketHeader read_banner(LineReader& lines) {
  using Field = MarketHeader::Field;
  const auto words = find_banner(lines).words;
  const Place& place = lines.place();
  MarketHeader header;
  header.is_vector = banner_word<bool>(place, words[1], {{"matrix", false}, {"vector", true}});
  header.is_coordinate = banner_word<bool>(place, words[2], {{"coordinate", true}, {"array", false}});
  header.field = banner_word<Field>(place, words[3],
                                    {{"real", Field::real},
                                     {"double", Field::real},
                                     {"integer", Field::integer},
                                     {"unsigned-integer", Field::integer},
                                     {"complex", Field::complex},
                                     {"pattern", Field::pattern}});
  header.facts.symmetry = banner_word<Symmetry>(place, words[4],
                                                {{"general", Symmetry::general},
                                                 {"symmetric", Symmetry::symmetric},
                                                 {"skew-symmetric", Symmetry::skew_symmetric},
                                                 {"hermitian", Symmetry::hermitian}});
  if (!header.is_coordinate && header.field == Field::pattern) {
    refuse_at(place, FindingId::bad_banner, "an array lists only values, so it cannot be a pattern",
              "change array to coordinate, or pattern to real.");
  }
  return header;
}

std::uint64_t values_in_array(const MatrixFacts& facts) {
  const std::uint64_t all = saturating_multiply(facts.rows, facts.columns);
  if (facts.symmetry == Symmetry::general) return all;
  return (all - facts.rows) / 2 + (facts.symmetry == Symmetry::skew_symmetric ? 0 : facts.rows);
}

void parse_size_line(std::string_view line, MarketHeader& header) {
  const Fields fields(line);
  const std::string shown = excerpt(trimmed(line));
  const std::size_t needed_by_matrix = header.is_coordinate ? 3 : 2;
  // Some writers give a vector the size line of a matrix.
  header.is_vector = header.is_vector && fields.count != needed_by_matrix;
  const std::size_t needed = needed_by_matrix - (header.is_vector ? 1 : 0);
  const std::string fix =
      fmt::format("after the banner and comments, this kind of file has the line \"{}{}\".",
                  header.is_vector ? "LENGTH" : "ROWS COLUMNS", header.is_coordinate ? " ENTRIES" : "");
  if (fields.count != needed) {
    refuse_at(header.size_line, FindingId::bad_size_line,
              fmt::format("the size line {} has {}, not {}", shown, counted(fields.count, "field"), needed),
              fix);
  }
  const auto size_at = [&](std::size_t index) -> std::uint64_t {
    const auto size = parse_whole(fields.words.at(index));
    if (!size || *size < 0) {
      refuse_at(header.size_line, FindingId::bad_size_line,
                fmt::format("{} in the size line is not a whole number from zero up",
                            excerpt(fields.words.at(index))),
                fix);
    }
    if (*size == std::numeric_limits<std::int64_t>::max()) {
      refuse_at(header.size_line, FindingId::size_too_large,
                fmt::format("the size line {} is too large for any matrix", shown), "correct the size line.");
    }
    return *size;
  };
  MatrixFacts& facts = header.facts;
  facts.rows = size_at(0);
  facts.columns = header.is_vector ? 1 : size_at(1);
  if (facts.symmetry != Symmetry::general && facts.rows != facts.columns) {
    refuse_at(header.size_line, FindingId::broken_symmetry,
              fmt::format("the banner declares a symmetry, but a matrix of {} x {} is not square", facts.rows,
                          facts.columns),
              "correct the size line, or change the banner's last word to general.");
  }
  facts.entries = header.is_coordinate ? size_at(needed - 1) : values_in_array(facts);
  const bool lacks_diagonal = !header.is_coordinate && facts.symmetry == Symmetry::skew_symmetric;
  header.entries_with_diagonal = saturating_add(facts.entries, lacks_diagonal ? facts.rows : 0);
}

/// Leaves `lines` after the size line.
MarketHeader read_market_header(LineReader& lines) {
  MarketHeader header = read_banner(lines);
  while (const auto line = lines.next_line()) {
    if (Fields(*line).count == 0) continue;
    header.size_line = lines.place();
    parse_size_line(*line, header);
    return header;
  }
  refuse_truncated(lines.place(), "it ends before its size line");
}

class MarketFile {
 public:
  MarketFile(Input& input, const NumberType& type)
      : lines_(input), header_(read_market_header(lines_)), type_(type) {
    if (is_complex() && is_integer(type.kind)) {
      refuse_at({input.name()}, FindingId::wrong_element_type,
                fmt::format("its values are complex, but {} is needed", kind_name(type.kind)),
                "save the real part or the magnitude, if that is what you mean.");
    }
  }

  CsrArrays sparse() {
    if (!header_.is_coordinate) return sparse_from_dense(header_.size_line, dense_matrix(), Zeros::keep);
    require_sparse_size(header_.size_line, facts().rows, facts().columns, facts().entries);
    return with_parsed_type(type_.kind, is_complex(), [&]<class Value>(Value) {
      const auto builder = CsrBuilder<Value>::create(header_.size_line, facts());
      read_market_entries<Value>(lines_, header_, type_, [&](auto entries) { builder->add(entries); });
      return builder->finish();
    });
  }

  ConstArrayView dense() {
    ConstArrayView array = dense_matrix();
    if (header_.is_vector) array.shape.pop_back();
    return array;
  }

 private:
  [[nodiscard]] const MatrixFacts& facts() const { return header_.facts; }
  [[nodiscard]] bool is_complex() const { return header_.field == MarketHeader::Field::complex; }

  ConstArrayView dense_matrix() {
    return with_parsed_type(type_.kind, is_complex(), [&]<class Value>(Value) {
      if (!header_.is_coordinate) return read_values<Value>();
      require_dense_size(header_.size_line, facts().rows, facts().columns, sizeof(Value));
      return dense_from_sparse(header_.size_line, sparse());
    });
  }

  template <class Value>
  ConstArrayView read_values() {
    const std::size_t rows = facts().rows;
    const std::size_t columns = facts().columns;
    const std::uint64_t size_bytes = saturating_multiply(saturating_multiply(rows, columns), sizeof(Value));
    if (size_bytes == unlimited) require_dense_size(header_.size_line, rows, columns, sizeof(Value));
    // The memory grows with the values that arrive, so a wrong size line costs nothing.
    Scratch values(header_.size_line, "the array");
    std::size_t count = 0;
    read_market_entries<Value>(lines_, header_, type_, [&](auto entries) {
      values.reserve((count + entries.size()) * sizeof(Value));
      for (const Entry<Value>& entry : entries) values.as<Value>()[count++] = entry.value;
    });
    values.reserve(size_bytes);
    if (facts().symmetry != Symmetry::general) unfold(values.as<Value>(), count);
    return std::move(values).into_array(numeric_type(value_kind<Value>), {rows, columns},
                                        rows > 1 && columns > 1 ? Layout::column_major : Layout::row_major);
  }

  /// Spreads the `count` values of the lower triangle, column after column, over the square that they start.
  /// It works from the last to the first, so that none is overwritten before it has moved.
  template <class Value>
  void unfold(Value* square, std::size_t count) const {
    const std::size_t side = facts().rows;
    const bool is_skew = facts().symmetry == Symmetry::skew_symmetric;
    const bool has_diagonal = count == header_.entries_with_diagonal;
    for (std::size_t column = side; column-- > 0;) {
      for (std::size_t row = side - 1; row > column; --row) {
        const Value value = square[--count];
        square[column * side + row] = value;
        square[row * side + column] = mirrored(value, facts().symmetry);
      }
      const Value diagonal = has_diagonal ? square[--count] : Value{};
      if (is_skew && diagonal != Value{}) {
        refuse_at(
            {header_.size_line.name}, FindingId::broken_symmetry,
            fmt::format("the number of values shows that the diagonal is among them, but entry ({0}, {0}) is "
                        "not zero, as it must be in a skew-symmetric matrix",
                        column + 1),
            "correct the size line or the banner's symmetry, or write the whole matrix as general.");
      }
      square[column * side + column] = diagonal;
    }
  }

  LineReader lines_;
  MarketHeader header_;
  NumberType type_;
};

}  // namespace

CsrArrays read_sparse_market(Input& input, const NumberType& type) {
  return MarketFile(input, type).sparse();
}

ConstArrayView read_dense_market(Input& input, const NumberType& type) {
  return MarketFile(input, type).dense();
}

}  // namespace clfit::io
