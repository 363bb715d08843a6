#include "io/npy/header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>
#include <set>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/little_endian.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "clfit/array_view.hpp"

namespace clfit::io {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr std::size_t most_npy_axes = 64;

constexpr std::array<std::pair<std::string_view, TypeKind>, 14> npy_codes{{
    {"i1", TypeKind::i8},
    {"u1", TypeKind::u8},
    {"i2", TypeKind::i16},
    {"u2", TypeKind::u16},
    {"i4", TypeKind::i32},
    {"u4", TypeKind::u32},
    {"i8", TypeKind::i64},
    {"u8", TypeKind::u64},
    {"f2", TypeKind::f16},
    {"f4", TypeKind::f32},
    {"f8", TypeKind::f64},
    {"c8", TypeKind::c64},
    {"c16", TypeKind::c128},
    {"b1", TypeKind::boolean},
}};

std::vector<std::size_t> extents_of(const Place& place, const Literal& literal) {
  if (literal.kind == Literal::Kind::number) return {literal.number};
  const auto is_extent = [](const Literal& item) { return item.kind == Literal::Kind::number; };
  if ((literal.kind != Literal::Kind::tuple && literal.kind != Literal::Kind::list) ||
      !std::all_of(literal.items.begin(), literal.items.end(), is_extent) ||
      literal.items.size() > most_npy_axes) {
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
  if (!code.starts_with(prefix)) return std::nullopt;
  std::size_t size_bytes = 0;
  const char* end = code.data() + code.size();
  const auto result = std::from_chars(code.data() + prefix.size(), end, size_bytes);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(size_bytes) : std::nullopt;
}

/// Turns other spellings that numpy.dtype accepts, such as "f" and "float32", into "f4". Some writers use
/// them.
std::string_view usual_code(std::string_view code) {
  constexpr std::string_view letters = "bBhHiIqQefdFD?";
  constexpr std::array<std::string_view, npy_codes.size()> names{
      "int8",   "uint8",   "int16",   "uint16",  "int32",     "uint32",     "int64",
      "uint64", "float16", "float32", "float64", "complex64", "complex128", "bool"};
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (code == names.at(index) || code == letters.substr(index, 1)) return npy_codes.at(index).first;
  }
  return code;
}

StoredType stored_scalar(const Place& place, std::string_view descr, std::string_view field) {
  const bool has_order = descr.find_first_of("<>|=") == 0;
  const std::string_view code = usual_code(descr.substr(has_order ? 1 : 0));
  for (const auto& [known_code, kind] : npy_codes) {
    if (code != known_code) continue;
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
  for (const auto& [code, kind] : npy_codes) {
    if (kind == type.kind) return fmt::format("'{}{}'", scalar_bytes(kind) == 1 ? '|' : native_order, code);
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

NpyHeader parse_npy_header(const Place& place, std::string_view file) {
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
  const std::size_t text_offset = major == 1 ? 10 : 12;
  const std::size_t text_bytes = little_endian(part(8, text_offset - 8));
  if (text_bytes > longest_npy_header_bytes) {
    refuse_at(place, FindingId::size_too_large,
              fmt::format("its header claims {}; the limit is {}", format_bytes(text_bytes),
                          format_bytes(longest_npy_header_bytes)),
              "check that the file is not damaged, or save it with fewer fields.");
  }
  const Literal dictionary =
      parse_literal(place, part(text_offset, text_bytes), major == 3 ? Encoding::utf8 : Encoding::latin1);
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
  return {value_of("descr"), extents_of(place, value_of("shape")), order.number != 0,
          text_offset + text_bytes};
}

StoredType stored_type_of(const Place& place, const Literal& descr) {
  StoredType stored = stored_type(place, descr, {});
  if (stored.type.size_bytes == 0) {
    refuse_at(place, FindingId::unsupported_type, "the array's elements have a size of zero",
              "save an array of numbers or structs.");
  }
  return stored;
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
  const bool is_ascii =
      std::none_of(text.begin(), text.end(), [](unsigned char byte) { return byte >= 0x80; });
  const char version = !is_ascii ? '\3' : text.size() + 2 * alignment_bytes > 64_KiB ? '\2' : '\1';
  const std::size_t text_offset = version == 1 ? 10 : 12;
  const std::size_t size_bytes = round_up(text_offset + text.size() + 1, alignment_bytes);

  std::string header = std::string(npy_magic) + version + '\0';
  for (std::size_t length = size_bytes - text_offset; header.size() < text_offset; length >>= 8U) {
    header += static_cast<char>(length);
  }
  header += text;
  header.resize(size_bytes - 1, ' ');
  return header + '\n';
}

}  // namespace clfit::io
