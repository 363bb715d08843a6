#include "run/job_description.hpp"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include "core/element_type.hpp"

namespace clfit::run {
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
    hash = XXH3_64bits_withSeed(host + offset_bytes, bytes.row_bytes, hash);
  });
  return hash;
}

std::string describe_content(std::uint64_t size_bytes, std::uint64_t hash) {
  return fmt::format("{} bytes with hash {:016x}", size_bytes, hash);
}

}  // namespace

void JobDescription::add(std::string name, std::string value) {
  entries.emplace_back(std::move(name), std::move(value));
}

void JobDescription::add_region(const std::string& name, const std::byte* host, const Region& bytes) {
  add(name, describe_content(bytes.size_bytes(), hash_region(host, bytes, 0)));
}

void JobDescription::add_elements(const std::string& name, std::span<const std::byte> elements,
                                  const ElementType& type) {
  std::vector<Interval> runs;
  append_number_runs(type, 0, runs);
  std::uint64_t hash = 0;
  for (const Interval& run : runs) {
    const Region in_first{run.begin, run.size()};
    hash = hash_region(elements.data(), in_first.repeated(elements.size() / type.size_bytes, type.size_bytes),
                       hash);
  }
  add(name, describe_content(elements.size(), hash));
}

}  // namespace clfit::run
