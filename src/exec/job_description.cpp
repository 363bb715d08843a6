#include "exec/job_description.hpp"

#include <fmt/format.h>

#include "base/element_type.hpp"
#include "base/hash.hpp"

namespace clfit::exec {
namespace {

/// Appends the runs of an element's bytes that hold numbers, and joins those that meet.
void append_number_runs(const ElementType& type, std::uint64_t offset_bytes, std::vector<Interval>& runs) {
  for (const Field& field : type.fields) {
    const std::size_t count = element_count_of(field);
    for (std::size_t index = 0; index < count; ++index)
      append_number_runs(field.type, offset_bytes + field.offset_bytes + index * field.type.size_bytes, runs);
  }
  if (type.kind > TypeKind::boolean) return;
  const std::uint64_t end_bytes = offset_bytes + type.lanes * scalar_bytes(type.kind);
  if (runs.empty() || runs.back().end != offset_bytes) runs.push_back({offset_bytes, offset_bytes});
  runs.back().end = end_bytes;
}

std::uint64_t hash_region(const std::byte* host, const Region& bytes, std::uint64_t hash) {
  for_each_row(bytes, false, [&](std::uint64_t offset_bytes, std::uint64_t) {
    hash = hash_of({host + offset_bytes, bytes.row_bytes}, hash);
  });
  return hash;
}

}  // namespace

std::string describe_hash(std::uint64_t hash) { return fmt::format("hash {:016x}", hash); }

std::uint64_t JobDescription::Entry::hash(Padding padding) const {
  if (padding == Padding::hashed || type.size_bytes == 0) return hash_region(host, bytes, 0);
  // If the layout of the elements is not known, there are no runs, and only the size counts.
  std::vector<Interval> runs;
  append_number_runs(type, 0, runs);
  std::uint64_t result = bytes.row_bytes;
  for (const Interval& run : runs) {
    const Region in_first{run.begin, run.size()};
    result = hash_region(host, in_first.repeated(bytes.row_bytes / type.size_bytes, type.size_bytes), result);
  }
  return result;
}

void JobDescription::add(std::string name, std::string value) {
  entries.push_back({std::move(name), std::move(value)});
}

void JobDescription::add_region(const std::string& name, const std::byte* host, const Region& bytes) {
  entries.push_back({.name = "the content of " + name, .host = host, .bytes = bytes, .is_content = true});
}

void JobDescription::add_elements(const std::string& name, std::span<const std::byte> elements,
                                  const ElementType& type) {
  add_region(name, elements.data(), {.row_bytes = elements.size()});
  entries.back().type = type;
}

void JobDescription::add_array(const std::string& name, const ConstArrayView& array) {
  add(name, fmt::format("{} of shape {}{}", opencl_name(array.type), format_shape(array.shape),
                        array.layout == Layout::column_major ? " in Fortran order" : ""));
  add_elements(name, {static_cast<const std::byte*>(array.data), array.size_bytes()}, array.type);
  entries.back().follows_shape = true;
}

JobDescription::Texts JobDescription::texts_among_ranks() const {
  Texts texts;
  texts.reserve(entries.size());
  for (const Entry& entry : entries)
    texts.emplace_back(entry.name, entry.is_content ? describe_hash(entry.hash(Padding::ignored))
                                                    : entry.value_among_ranks.value_or(entry.value));
  return texts;
}

}  // namespace clfit::exec
