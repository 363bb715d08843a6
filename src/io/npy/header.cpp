#include "io/npy/header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

namespace clfit::io {
namespace {

/// A header is written as a Python literal.
struct Literal {
  enum class Kind { string, number, boolean, tuple, list, dictionary };

  Kind kind = Kind::string;
  std::string text;            ///< A string's contents, in UTF-8.
  std::uint64_t number = 0;    ///< Saturates at `unlimited`. True is 1.
  std::vector<Literal> items;  ///< A dictionary's keys and values alternate.
};

class LiteralParser {
 public:
  LiteralParser(const Place& place, std::string_view text, bool is_latin1)
      : place_(place), rest_(text), is_latin1_(is_latin1) {}

  Literal whole() {
    Literal literal = value(0);
    skip_blanks();
    if (!rest_.empty()) reject("nothing more");
    return literal;
  }

 private:
  static constexpr int deepest = 64;

  [[noreturn]] void reject(std::string_view expected) const {
    refuse_damaged(place_, fmt::format("its header should have {} {}", expected,
                                       rest_.empty() ? "at its end" : "at " + excerpt(rest_)));
  }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool take(std::string_view word) {
    skip_blanks();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  Literal value(int depth) {
    if (depth > deepest) {
      refuse_at(place_, FindingId::unsupported_type,
                fmt::format("its header nests brackets more than {} deep", deepest),
                "save the array with a flatter type.");
    }
    if (take("(")) return sequence(Literal::Kind::tuple, ")", depth);
    if (take("[")) return sequence(Literal::Kind::list, "]", depth);
    if (take("{")) return sequence(Literal::Kind::dictionary, "}", depth);
    if (take("True")) return {.kind = Literal::Kind::boolean, .number = 1};
    if (take("False")) return {.kind = Literal::Kind::boolean};
    // Python 2 wrote u'name' and 3L.
    if (take("'") || take("u'")) return string('\'');
    if (take("\"") || take("u\"")) return string('"');
    Literal literal{.kind = Literal::Kind::number};
    const auto [end, status] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), literal.number);
    if (status == std::errc::invalid_argument) reject("a string, a bracket or a number from zero up");
    if (status == std::errc::result_out_of_range) literal.number = unlimited;
    rest_.remove_prefix(end - rest_.data());
    take("L");
    return literal;
  }

  Literal sequence(Literal::Kind kind, std::string_view closer, int depth) {
    Literal literal{.kind = kind};
    while (!take(closer)) {
      literal.items.push_back(value(depth + 1));
      if (kind == Literal::Kind::dictionary) {
        if (!take(":")) reject("a colon");
        literal.items.push_back(value(depth + 1));
      }
      if (!take(",") && !rest_.starts_with(closer)) reject("a comma or a closing bracket");
    }
    return literal;
  }

  char next_in_string() {
    if (rest_.empty()) reject("a closing quote");
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    return letter;
  }

  Literal string(char quote) {
    Literal literal;
    for (char letter = next_in_string(); letter != quote; letter = next_in_string()) {
      if (letter == '\\') {
        literal.text += in_utf8(escaped());
      } else if (is_latin1_ && static_cast<unsigned char>(letter) >= 0x80) {
        literal.text += in_utf8(static_cast<unsigned char>(letter));
      } else {
        literal.text += letter;
      }
    }
    return literal;
  }

  [[nodiscard]] std::string in_utf8(std::uint32_t code_point) const {
    return decode_text(as_text(std::as_bytes(std::span(&code_point, 1))), "UCS-4LE", place_.name);
  }

  std::uint32_t escaped() {
    const char letter = next_in_string();
    if (const std::size_t index = std::string_view("nrt\\'\"").find(letter);
        index != std::string_view::npos) {
      return static_cast<unsigned char>("\n\r\t\\'\""[index]);
    }
    const std::size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    const auto code_point = parsed_number<std::uint32_t>(rest_.substr(0, digits), 16);
    if (digits > rest_.size() || !code_point || *code_point > 0x10ffff) reject("a valid escape");
    rest_.remove_prefix(digits);
    return *code_point;
  }

  const Place& place_;
  std::string_view rest_;
  bool is_latin1_;
};

/// Quotes UTF-8 text for Python, and escapes quotes, backslashes and control characters.
std::string string_literal(std::string_view text) {
  const auto is_plain = [](unsigned char byte) { return byte >= ' ' && byte != '\'' && byte != '\\'; };
  return fmt::format("'{}'", hex_escaped(text, is_plain));
}

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr std::size_t most_npy_axes = 64;

constexpr std::size_t text_offset_in(std::uint64_t version) { return version == 1 ? 10 : 12; }

/// NumPy writes `code`. It also accepts the two other spellings, and some writers use them.
struct NpyType {
  TypeKind kind;
  std::string_view code, letter, name;
};

constexpr std::array<NpyType, 14> npy_types{{
    {TypeKind::i8, "i1", "b", "int8"},
    {TypeKind::u8, "u1", "B", "uint8"},
    {TypeKind::i16, "i2", "h", "int16"},
    {TypeKind::u16, "u2", "H", "uint16"},
    {TypeKind::i32, "i4", "i", "int32"},
    {TypeKind::u32, "u4", "I", "uint32"},
    {TypeKind::i64, "i8", "q", "int64"},
    {TypeKind::u64, "u8", "Q", "uint64"},
    {TypeKind::f16, "f2", "e", "float16"},
    {TypeKind::f32, "f4", "f", "float32"},
    {TypeKind::f64, "f8", "d", "float64"},
    {TypeKind::c64, "c8", "F", "complex64"},
    {TypeKind::c128, "c16", "D", "complex128"},
    {TypeKind::boolean, "b1", "?", "bool"},
}};

std::vector<std::size_t> extents_of(const Place& place, const Literal& literal) {
  if (literal.kind == Literal::Kind::number) return {literal.number};
  const auto is_extent = [](const Literal& item) { return item.kind == Literal::Kind::number; };
  if ((literal.kind != Literal::Kind::tuple && literal.kind != Literal::Kind::list) ||
      !std::ranges::all_of(literal.items, is_extent) || literal.items.size() > most_npy_axes) {
    refuse_damaged(place,
                   fmt::format("a shape in its header is not a tuple of up to {} numbers", most_npy_axes));
  }
  std::vector<std::size_t> shape;
  shape.reserve(literal.items.size());
  for (const Literal& item : literal.items) shape.push_back(item.number);
  return shape;
}

[[noreturn]] void refuse_type(const Place& place, std::string_view descr, std::string_view code,
                              std::string_view field) {
  const char letter = code.empty() ? ' ' : code.front();
  std::string_view what = "values of an unknown type";
  if (letter == 'O') what = "Python objects";
  if (letter == 'S' || letter == 'U' || letter == 'a') what = "strings";
  if (letter == 'M' || letter == 'm') what = "dates or times";
  if (code == "f12" || code == "f16" || code == "c24" || code == "c32") {
    what = "long doubles, whose layout depends on the machine that wrote them";
  }
  refuse_at(place, FindingId::unsupported_type,
            fmt::format("{} holds {} (dtype {})", field.empty() ? "the array" : "the field " + excerpt(field),
                        what, excerpt(descr)),
            "save plain numbers, for instance with np.save(name, a.astype(np.float64)).");
}

/// Returns the size that follows `prefix` in a type code such as "V12".
std::optional<std::size_t> sized_code_bytes(std::string_view code, std::string_view prefix) {
  return code.starts_with(prefix) ? parsed_number<std::size_t>(code.substr(prefix.size())) : std::nullopt;
}

StoredType stored_scalar(const Place& place, std::string_view descr, std::string_view field) {
  const bool has_order = descr.find_first_of("<>|=") == 0;
  const std::string_view code = descr.substr(has_order ? 1 : 0);
  for (const auto& [kind, usual_code, letter, name] : npy_types) {
    if (code != usual_code && code != letter && code != name) continue;
    const std::size_t part_bytes = scalar_bytes(part_kind(kind));
    const bool is_swapped = part_bytes > 1 && descr.front() == (native_order == '<' ? '>' : '<');
    return {numeric_type(kind), scalar_bytes(kind), is_swapped};
  }
  if (const auto size_bytes = sized_code_bytes(code, "V"))
    return {{.kind = TypeKind::opaque, .size_bytes = *size_bytes}};
  refuse_type(place, descr, code, field);
}

StoredType stored_type(const Place& place, const Literal& descr, std::string_view field_name);

/// Reads (name, type) or (name, type, shape). The name may be (title, name), and the type (type, shape).
std::pair<Field, StoredType> stored_field(const Place& place, const Literal& entry) {
  const auto is_pair = [](const Literal& item) {
    return item.kind == Literal::Kind::tuple && item.items.size() == 2;
  };
  if (entry.kind != Literal::Kind::tuple || entry.items.size() < 2 || entry.items.size() > 3) {
    refuse_damaged(place, "a field in its header is not (name, type) or (name, type, shape)");
  }
  const Literal& name = is_pair(entry.items[0]) ? entry.items[0].items[1] : entry.items[0];
  if (name.kind != Literal::Kind::string)
    refuse_damaged(place, "a field's name in its header is not a string");
  Field field{.name = name.text};
  if (entry.items.size() == 3) field.shape = extents_of(place, entry.items[2]);
  const Literal* descr = &entry.items[1];
  for (; is_pair(*descr); descr = &descr->items.front()) {
    const std::vector<std::size_t> inner = extents_of(place, descr->items[1]);
    field.shape.insert(field.shape.end(), inner.begin(), inner.end());
  }
  const std::optional<std::size_t> length = sized_code_bytes(descr->text, "|S");
  if (length) field.shape.push_back(*length);
  StoredType stored = length ? stored_scalar(place, "|i1", {}) : stored_type(place, *descr, field.name);
  field.type = stored.type;
  return {std::move(field), std::move(stored)};
}

StoredType stored_type(const Place& place, const Literal& descr, std::string_view field_name) {
  if (descr.kind == Literal::Kind::string) return stored_scalar(place, descr.text, field_name);
  if (descr.kind != Literal::Kind::list)
    refuse_damaged(place, "the type in its header is neither a string nor a list");
  StoredType record{{.kind = TypeKind::record}};
  std::set<std::string> names;
  for (const Literal& entry : descr.items) {
    auto [field, stored] = stored_field(place, entry);
    const std::size_t field_bytes = saturating_multiply(field.type.size_bytes, element_count_of(field.shape));
    field.offset_bytes = record.type.size_bytes;
    record.type.size_bytes = saturating_add(field.offset_bytes, field_bytes);
    const bool is_padding = field.name.empty() && field.type.kind == TypeKind::opaque;
    if (is_padding) continue;
    if (!names.insert(field.name).second) {
      refuse_damaged(place, fmt::format("its header names the field {} twice", excerpt(field.name)));
    }
    stored.is_swapped = stored.is_swapped && field_bytes > 0;
    record.is_swapped = record.is_swapped || stored.is_swapped;
    record.alignment_bytes = std::max(record.alignment_bytes, stored.alignment_bytes);
    record.type.fields.push_back(std::move(field));
    record.fields.push_back(std::move(stored));
  }
  return record;
}

/// NumPy has no vector types, so their lanes become a last axis.
std::vector<std::size_t> stored_shape(const Place& place, const ElementType& type,
                                      std::vector<std::size_t> shape) {
  if (type.lanes > 1 && scalar_bytes(type.kind) > 0)
    shape.push_back(type.size_bytes / scalar_bytes(type.kind));
  if (shape.size() <= most_npy_axes) return shape;
  refuse_at(place, FindingId::size_too_large,
            fmt::format("a .npy file cannot have more than {} axes", most_npy_axes), "merge some axes.");
}

std::string format_descr(const Place& place, const ElementType& type) {
  for (const NpyType& known : npy_types) {
    if (known.kind == type.kind)
      return fmt::format("'{}{}'", scalar_bytes(type.kind) == 1 ? '|' : native_order, known.code);
  }
  const auto raw_bytes = [](std::size_t count) { return fmt::format("'|V{}'", count); };
  if (type.kind != TypeKind::record) return raw_bytes(type.size_bytes);

  std::string text = "[";
  std::size_t covered_bytes = 0;
  const auto pad_to = [&](std::size_t offset_bytes) {
    if (offset_bytes < covered_bytes) {
      refuse_at(place, FindingId::unsupported_type,
                "the struct's fields overlap, are out of order or pass its end, which .npy cannot describe",
                "write the elements as raw bytes instead.");
    }
    if (offset_bytes > covered_bytes)
      text += fmt::format("('', {}), ", raw_bytes(offset_bytes - covered_bytes));
  };
  std::set<std::string> names;
  for (const Field& field : type.fields) {
    if (!names.insert(field.name).second) {
      refuse_at(place, FindingId::unsupported_type,
                fmt::format("the struct has two fields named {}", excerpt(field.name)),
                "give each field its own name.");
    }
    pad_to(field.offset_bytes);
    const std::vector<std::size_t> shape = stored_shape(place, field.type, field.shape);
    text += fmt::format("({}, {}{}), ", string_literal(decode_text(field.name, "UTF-8", "a field's name")),
                        format_descr(place, field.type), shape.empty() ? "" : ", " + format_shape(shape));
    covered_bytes = saturating_add(field.offset_bytes,
                                   saturating_multiply(field.type.size_bytes, element_count_of(field.shape)));
  }
  pad_to(type.size_bytes);
  return text + "]";
}

}  // namespace

std::size_t npy_header_bytes(const Place& place, std::string_view file) {
  const auto part = [&](std::size_t offset, std::size_t size_bytes) {
    if (file.size() < offset + size_bytes) {
      refuse_truncated(place,
                       fmt::format("it ends inside its header, after {}", counted(file.size(), "byte")));
    }
    return file.substr(offset, size_bytes);
  };
  if (part(0, npy_magic.size()) != npy_magic) refuse_damaged(place, "it does not start as a .npy file does");
  const std::uint64_t major = little_endian(part(6, 1));
  const std::uint64_t minor = little_endian(part(7, 1));
  if (major < 1 || major > 3 || minor != 0) {
    refuse_at(place, FindingId::unsupported_format,
              fmt::format("it has .npy version {}.{}; clfit reads 1.0 to 3.0", major, minor),
              "save it with np.lib.format.write_array(file, a, version=(3, 0)).");
  }
  const std::size_t text_offset = text_offset_in(major);
  const std::size_t text_bytes = little_endian(part(8, text_offset - 8));
  if (text_bytes > longest_npy_header_bytes) {
    refuse_at(place, FindingId::size_too_large,
              fmt::format("its header claims {}; the limit is {}", format_bytes(text_bytes),
                          format_bytes(longest_npy_header_bytes)),
              "check that the file is not damaged, or save it with fewer fields.");
  }
  return text_offset + part(text_offset, text_bytes).size();
}

NpyHeader parse_npy_header(const Place& place, std::string_view file) {
  const std::string_view header = file.substr(0, npy_header_bytes(place, file));
  const char version = header[npy_magic.size()];
  const Literal dictionary =
      LiteralParser(place, header.substr(text_offset_in(version)), version < 3).whole();
  if (dictionary.kind != Literal::Kind::dictionary) refuse_damaged(place, "its header is not a dictionary");
  const auto value_of = [&](std::string_view key) -> const Literal& {
    // As in Python, the last value of a repeated key wins.
    for (std::size_t end = dictionary.items.size(); end > 0; end -= 2) {
      if (dictionary.items[end - 2].text == key) return dictionary.items[end - 1];
    }
    refuse_damaged(place, fmt::format("its header has no '{}'", key));
  };
  const Literal& order = value_of("fortran_order");
  if (order.kind != Literal::Kind::boolean)
    refuse_damaged(place, "fortran_order in its header is neither True nor False");
  std::vector<std::size_t> shape = extents_of(place, value_of("shape"));
  StoredType stored = stored_type(place, value_of("descr"), {});
  if (stored.type.size_bytes == 0) {
    refuse_at(place, FindingId::unsupported_type, "the array's elements have a size of zero",
              "save an array of numbers or structs.");
  }
  return {std::move(stored), std::move(shape), order.number != 0 ? Layout::column_major : Layout::row_major,
          header.size()};
}

std::string format_npy_header(const Place& place, const ElementType& type, std::vector<std::size_t> shape,
                              bool fortran_order) {
  if (fortran_order && type.lanes > 1) {
    refuse_at(place, FindingId::unsupported_type,
              fmt::format("an array of {} cannot be written in column-major order", opencl_name(type)),
              "write it in row-major order.");
  }
  const std::string text = fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}",
                                       format_descr(place, type), fortran_order ? "True" : "False",
                                       format_shape(stored_shape(place, type, std::move(shape))));
  constexpr std::size_t alignment_bytes = 128;
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  const char version = !is_ascii ? '\3' : text.size() + 2 * alignment_bytes > 64_KiB ? '\2' : '\1';
  const std::size_t text_offset = text_offset_in(version);
  const std::size_t size_bytes = round_up(text_offset + text.size() + 1, alignment_bytes);

  std::string header = std::string(npy_magic) + version + '\0';
  header += little_endian_bytes(size_bytes - text_offset, text_offset - header.size()) + text;
  header.resize(size_bytes - 1, ' ');
  return header + '\n';
}

}  // namespace clfit::io
