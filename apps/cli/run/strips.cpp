#include "cli/run/strips.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <sstream>
#include <string_view>

namespace clfit::cli {
namespace {

// These are in the order of their enumerations.
constexpr std::array<std::string_view, 7> form_words{
    "bases", "begins", "ends", "lengths", "bases_and_lengths", "begins_and_ends", "total"};
constexpr std::array<std::string_view, 3> unit_words{"elements", "records", "bytes"};
constexpr std::array<std::string_view, 8> part_words{
    "values", "columns", "rows", "local_rows", "zeros", "row_lengths", "row_offsets", "local_row_offsets"};

/// `text` is not empty.
std::vector<std::string> between_commas(const std::string& text) {
  std::vector<std::string> words;
  std::istringstream list(text);
  for (std::string word; std::getline(list, word, ',');) words.push_back(trimmed(word));
  return words;
}

/// A hyphen stands for an underscore.
template <class Choice>
Choice choice_named(std::string word, std::span<const std::string_view> words, const ParameterFlags& given,
                    std::string_view noun) {
  std::ranges::replace(word, '-', '_');
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) return static_cast<Choice>(found - words.begin());
  reject(FindingId::usage, fmt::format("{} is given \"{}\", which is no {}.", given.description, word, noun),
         fmt::format("choose one of {}.", fmt::join(words, ", ")));
}

Argument table_argument(const ParameterFlags& given) {
  const std::vector<std::string> words = between_commas(given.table->value);
  const auto form = choice_named<TableForm>(words.front(), form_words, given, "form of a table");
  TableOptions options;
  for (const std::string& word : std::span(words).subspan(1)) {
    if (word.starts_with("of=")) {
      options.of = trimmed(word.substr(3));
    } else {
      options.unit = choice_named<TableUnit>(word, unit_words, given, "unit of a table, nor of=ARRAY");
    }
  }
  return strip_table(form, options);
}

/// Lays the fields out as OpenCL C does: each on a multiple of its size.
ElementType struct_of(const std::vector<ElementType>& types) {
  ElementType record{.kind = TypeKind::record, .name = "the stated struct"};
  std::size_t alignment_bytes = 1;
  const auto align = [&](std::size_t bytes) {
    record.size_bytes = (record.size_bytes + bytes - 1) / bytes * bytes;
  };
  for (const ElementType& type : types) {
    align(type.size_bytes);
    record.fields.push_back({fmt::format("field {}", record.fields.size()), record.size_bytes, type});
    record.size_bytes += type.size_bytes;
    alignment_bytes = std::max(alignment_bytes, type.size_bytes);
  }
  align(alignment_bytes);
  return record;
}

/// Returns the numbers of a file that holds one vector of offsets.
std::vector<std::size_t> read_offsets(const std::string& path) {
  const FileArray file = read_array(path, {.text_kind = TypeKind::u64, .may_be_vector = true});
  if (file.shape.size() != 1 && !file.may_be_vector) {
    reject(
        FindingId::shape_mismatch,
        fmt::format("{} is to hold the offsets of strips, but has shape {}.", path, format_shape(file.shape)),
        "save one vector of N + 1 offsets.");
  }
  const ConstArrayView offsets = converted(file, TypeKind::u64, path);
  const auto* first = static_cast<const std::uint64_t*>(offsets.data);
  return {first, first + offsets.element_count()};
}

}  // namespace

bool is_cut_into_strips(const ParameterFlags& given) {
  return (given.input && trimmed(given.input->window) == "strips") ||
         (given.output && trimmed(given.output->window) == "strips");
}

RunStrips::RunStrips(const ArgumentFlags& flags, const std::vector<ParameterFlags>& sorted)
    : matrix_path_(flags.matrix_path) {
  for (std::size_t position = 0; position < sorted.size(); ++position) {
    if (sorted[position].table) tables_.emplace(position, table_argument(sorted[position]));
    if (sorted[position].part) add_parts(position, sorted[position]);
  }
  if (parts_.empty() != matrix_path_.empty()) {
    reject(FindingId::usage,
           parts_.empty() ? "no parameter is given a part of the matrix." : "--part needs a matrix.",
           "give both, as in --matrix A.mtx --strips 256 --part val=values --part col=columns.");
  }
  if (flags.strips.empty()) {
    if (tables_.empty()) return;
    reject(FindingId::usage, "--table needs strips.",
           "add --strips with their number, or a file of their offsets.");
  }
  if (matrix_path_.empty() != std::ranges::any_of(sorted, is_cut_into_strips)) {
    reject(
        FindingId::usage,
        matrix_path_.empty() ? "--strips has nothing to cut."
                             : "beside a matrix, no array has the window [strips].",
        "give arrays the window [strips], as in --in 'a[strips]=a.npy'; or give --matrix, with the windows "
        "[rows] and [columns].");
  }
  const bool is_number = flags.strips.find_first_not_of("0123456789") == std::string::npos;
  if (!is_number && matrix_path_.empty()) {
    offsets_path_ = flags.strips;
    return;
  }
  constexpr std::size_t most_strips = std::size_t{1} << 20U;
  count_ = is_number ? parse_sizes(flags.strips, "--strips").front() : 0;
  if (count_ > 0 && count_ <= most_strips) return;
  reject(FindingId::usage, fmt::format("--strips is \"{}\".", flags.strips),
         fmt::format("give the number of channels that the kernel has, from 1 to {}.", most_strips));
}

void RunStrips::add_parts(std::size_t position, const ParameterFlags& given) {
  Parts& parts = parts_[position];
  std::vector<ElementType> stated;
  for (const std::string& word : between_commas(given.part->value)) {
    const std::size_t colon = word.find(':');
    parts.fields.push_back(
        choice_named<MatrixPart>(trimmed(word.substr(0, colon)), part_words, given, "part of a matrix"));
    const auto type =
        colon == std::string::npos ? std::nullopt : numeric_type_named(trimmed(word.substr(colon + 1)));
    if (type) stated.push_back(*type);
    if (type || colon == std::string::npos) continue;
    reject(FindingId::usage, fmt::format("in --part {}, \"{}\" is not a type.", word, word.substr(colon + 1)),
           "use one such as uint, ushort or float.");
  }
  parts.type = stated.empty() ? given.type : stated.size() == 1 ? stated.front() : struct_of(stated);
  const ElementType& type = parts.type ? *parts.type : given.parameter.type;
  if (type.kind == TypeKind::opaque || (!stated.empty() && stated.size() != parts.fields.size())) {
    reject(FindingId::arg_type_mismatch, fmt::format("the type of {} is not known.", given.description),
           "add --source with the kernel's source or signature; or give the type of each part, as in --part "
           "val=values:float or --part "
           "entries=rows:uint,columns:uint,values:float.");
  }
  const auto field =
      static_cast<std::size_t>(std::ranges::find(parts.fields, MatrixPart::values) - parts.fields.begin());
  if (field < parts.fields.size()) value_type_ = field < type.fields.size() ? type.fields[field].type : type;
}

void RunStrips::read_matrix() {
  const TypeKind kind = value_type_.kind;
  const bool is_told = kind < TypeKind::boolean;
  matrix_ = read_sparse(matrix_path_, {.text_kind = is_told ? kind : TypeKind::f64});
  const TypeKind stored = matrix_.values.type.kind;
  const bool stays_complex = (stored == TypeKind::c64 || stored == TypeKind::c128) && value_type_.lanes == 2;
  if (is_told) {
    matrix_.values = converted(matrix_.values,
                               !stays_complex          ? kind
                               : kind == TypeKind::f64 ? TypeKind::c128
                                                       : TypeKind::c64,
                               matrix_path_);
  }
  matrix_strips_.emplace(matrix_, count_);
}

void RunStrips::read_files(std::optional<std::size_t> record_count) {
  if (!matrix_path_.empty()) return read_matrix();
  if (!offsets_path_.empty()) {
    offsets_.records = read_offsets(offsets_path_);
    if (offsets_.records.empty()) offsets_.records = {0};
    count_ = offsets_.records.size() - 1;
    return;
  }
  if (count_ == 0) return;
  if (!record_count) {
    reject(FindingId::shape_mismatch, "no array with the window [strips] tells how many records there are.",
           "give an output its --shape, or give --strips a file of offsets.");
  }
  for (std::size_t strip = 0; strip <= count_; ++strip)
    offsets_.records.push_back(*record_count / count_ * strip + *record_count % count_ * strip / count_);
}

Argument RunStrips::argument_for(std::size_t position) const {
  if (const auto table = tables_.find(position); table != tables_.end()) return table->second;
  const Parts& parts = parts_.at(position);
  const Argument argument = matrix_strips_.value().records(parts.fields);
  return parts.type ? argument.typed(*parts.type) : argument;
}

}  // namespace clfit::cli
