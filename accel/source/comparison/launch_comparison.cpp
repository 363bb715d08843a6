#include "accel/source/comparison/launch_comparison.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/host/free_memory.hpp"
#include "base/text.hpp"
#include "clfit/limits.hpp"

namespace clfit::accel {
namespace {

/// Calls `visit` with the offset of each byte that differs. It returns the offset from which to go on.
void for_each_difference(std::span<const std::byte> first, std::span<const std::byte> second,
                         const auto& visit) {
  constexpr std::size_t stretch_bytes = 1024;
  for (std::uint64_t at = 0; at < first.size();) {
    const std::uint64_t end = std::min<std::uint64_t>(at + stretch_bytes, first.size());
    if (std::memcmp(&first[at], &second[at], end - at) == 0) at = end;
    while (at < end) at = first[at] != second[at] ? visit(at) : at + 1;
  }
}

}  // namespace

LaunchComparison::LaunchComparison(std::uint64_t data_bytes)
    : copy_file_(::memfd_create("clfit-comparison", MFD_CLOEXEC)) {
  // Describing a difference takes one copy more than finding it.
  constexpr std::uint64_t copy_count = 4;
  if (const std::uint64_t free_bytes = free_host_memory().least_bytes();
      data_bytes > free_bytes / copy_count) {
    refuse(
        FindingId::usage,
        fmt::format("comparing Verilog with source takes {} copies of the board's {}, and only {} are free.",
                    copy_count, format_bytes(data_bytes), format_bytes(free_bytes)),
        "give the board no more --memory than the job needs.");
  }
  void* const start =
      ::ftruncate(copy_file_.number(), static_cast<off_t>(data_bytes)) == 0
          ? ::mmap(nullptr, data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, copy_file_.number(), 0)
          : MAP_FAILED;
  if (start == MAP_FAILED) throw std::bad_alloc();
  from_source_ = {static_cast<std::byte*>(start), data_bytes};
}

LaunchComparison::~LaunchComparison() { ::munmap(from_source_.data(), from_source_.size()); }

std::string LaunchComparison::copy_path() const {
  return fmt::format("/proc/self/fd/{}", copy_file_.number());
}

std::uint32_t LaunchComparison::add_start(Start start, std::span<const std::byte> memory) {
  if (starts_.empty()) {
    before_.assign(memory.begin(), memory.end());
    from_verilog_ = before_;
  }
  starts_.push_back(std::move(start));
  return starts_.size() - 1;
}

void LaunchComparison::add_write(std::uint32_t start, std::uint64_t offset,
                                 std::span<const std::byte> bytes) {
  std::ranges::copy(bytes, &from_verilog_[offset]);
  for (std::uint64_t at = offset; at < offset + bytes.size();) {
    std::vector<Writer>& page = writers_.try_emplace(at / page_bytes, page_bytes).first->second;
    const std::uint64_t count = std::min(offset + bytes.size() - at, page_bytes - at % page_bytes);
    for (Writer& writer : std::span(page).subspan(at % page_bytes, count))
      writer = {start, writer.is_shared || (writer.start != no_start && writer.start != start)};
    at += count;
  }
}

void LaunchComparison::discard() {
  starts_.clear();
  writers_.clear();
}

void LaunchComparison::restore_copy() { std::ranges::copy(before_, from_source_.begin()); }

/// A packet does not say how long its buffers are, so a byte is taken to lie in the nearest one before it. Of
/// several at one address, one that the kernel may write is preferred.
std::optional<std::size_t> LaunchComparison::argument_at(const UnitSource& source,
                                                         std::uint64_t offset) const {
  const auto& offsets = starts_.front().buffer_offsets;
  const auto rank = [&](std::size_t index) {
    return std::pair(offsets[index], !source.facts.parameters[index].is_const);
  };
  std::optional<std::size_t> nearest;
  for (std::size_t index = 0; index < offsets.size(); ++index) {
    if (offsets[index].value_or(UINT64_MAX) <= offset && (!nearest || rank(index) > rank(*nearest)))
      nearest = index;
  }
  return nearest;
}

std::vector<LaunchComparison::Difference> LaunchComparison::find_differences(
    const UnitSource& source, std::span<const std::byte> other) const {
  std::vector<Difference> differences;
  for_each_difference(from_source_, other, [&](std::uint64_t offset) {
    Difference difference{.offset = offset, .argument = argument_at(source, offset)};
    if (difference.argument) {
      const std::uint64_t base = starts_.front().buffer_offsets[*difference.argument].value_or(0);
      const ElementType& type = source.facts.parameters[*difference.argument].type;
      const auto scalar = scalar_at(type, offset - base);
      if (!scalar) return offset + 1;
      difference.field = {*difference.argument,
                          scalar->offset_bytes % std::max<std::size_t>(1, type.size_bytes)};
      if (base + scalar->offset_bytes + scalar->size_bytes <= before_.size()) {
        difference.scalar = *scalar;
        difference.offset = base + scalar->offset_bytes;
      } else {
        difference.scalar.offset_bytes = offset - base;
      }
    }
    if (const auto page = writers_.find(offset / page_bytes); page != writers_.end())
      difference.writer = page->second[offset % page_bytes];
    differences.push_back(difference);
    return difference.offset + difference.scalar.size_bytes;
  });
  return differences;
}

/// Each is the lower quartile of the numbers that the source has changed in one field, zeros aside.
std::map<LaunchComparison::FieldKey, double> LaunchComparison::typical_magnitudes(
    const UnitSource& source) const {
  std::map<FieldKey, std::vector<double>> magnitudes;
  for (const Difference& change : find_differences(source, before_)) {
    if (!change.argument || !change.scalar.is_floating()) continue;
    const double value = change.scalar.real_at(&from_source_[change.offset]);
    if (std::isfinite(value) && value != 0) magnitudes[change.field].push_back(std::abs(value));
  }
  std::map<FieldKey, double> typical;
  for (auto& [field, values] : magnitudes) {
    const auto quartile = values.begin() + std::ssize(values) / 4;
    std::ranges::nth_element(values, quartile);
    typical[field] = *quartile;
  }
  return typical;
}

/// A number that the Verilog did not write is not one that it rounded.
void LaunchComparison::remove_rounding(const UnitSource& source, std::vector<Difference>& differences) {
  std::map<FieldKey, double> magnitudes;
  if (!differences.empty() &&
      std::ranges::count(source.stored_values, Leeway::rounding, &StoredValues::leeway) != 0)
    magnitudes = typical_magnitudes(source);
  counts_.rounded_numbers += std::erase_if(differences, [&](const Difference& difference) {
    const Scalar& scalar = difference.scalar;
    if (!scalar.is_floating() || !difference.argument || difference.writer.start == no_start) return false;
    const std::byte* const wanted = &from_source_[difference.offset];
    // The source may never have written to a number that it left as it was, so no sum of its has cancelled.
    const bool is_changed = std::memcmp(wanted, &before_[difference.offset], scalar.size_bytes) != 0;
    return are_within(source.stored_values[*difference.argument].leeway, scalar.kind, scalar.real_at(wanted),
                      scalar.real_at(&from_verilog_[difference.offset]),
                      is_changed ? magnitudes[difference.field] : 0);
  });
}

/// Removes the differences of each buffer whose content depends on the order of atomics, if both sides have
/// the same numbers there. Returns a warning for one of those buffers.
std::optional<Finding> LaunchComparison::remove_reordering(const UnitSource& source,
                                                           std::vector<Difference>& differences) const {
  std::optional<Finding> warning;
  for (std::size_t argument = 0; argument < source.stored_values.size(); ++argument) {
    const std::string& atomic = source.stored_values[argument].ordered_atomic;
    if (atomic.empty()) continue;
    const auto is_in_buffer = [&](const Difference& difference) { return difference.argument == argument; };
    const auto sorted_numbers = [&](std::span<const std::byte> memory) {
      std::vector<std::uint64_t> numbers;
      for (const Difference& difference : differences) {
        if (is_in_buffer(difference))
          numbers.push_back(difference.scalar.bits_at(&memory[difference.offset]));
      }
      std::ranges::sort(numbers);
      return numbers;
    };
    if (sorted_numbers(from_source_) != sorted_numbers(from_verilog_)) continue;
    if (std::erase_if(differences, is_in_buffer) == 0) continue;
    warning = make_finding(
        FindingId::accel_unit_not_compared, Severity::warning,
        fmt::format(
            R"(kernel "{}" leaves the same numbers in "{}" from the Verilog as from the source, but in )"
            "other places. Those depend on the order of its atomics, so both may be right.",
            source.kernel.name, source.facts.parameters[argument].name),
        "let the host program check what must hold in any order.", atomic);
  }
  return warning;
}

/// A number belongs to the first group whose source changes it, and failing that to the one whose Verilog
/// did. To find that group the source runs again, so the copy no longer holds its result afterwards.
LaunchComparison::Difference LaunchComparison::first_difference(const std::vector<Difference>& differences,
                                                                RunnerProcess& runner) {
  Difference first = differences.front();
  first.writer.start = no_start;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> changed;  // Each is a begin and an end.
  for (const Difference& difference : differences) {
    const std::uint64_t offset = difference.offset;
    if (std::memcmp(&from_source_[offset], &before_[offset], difference.scalar.size_bytes) == 0) {
      if (difference.writer.start < first.writer.start) first = difference;
      continue;
    }
    if (changed.empty() || changed.back().second != offset) changed.emplace_back(offset, 0);
    changed.back().second = offset + difference.scalar.size_bytes;
  }
  restore_copy();
  const std::size_t start_count =
      changed.empty() ? 0 : std::min<std::size_t>(first.writer.start, starts_.size());
  for (std::uint32_t start = 0; start < start_count; ++start) {
    runner.run(starts_[start]);
    for (const auto& [begin, end] : changed) {
      if (std::memcmp(&from_source_[begin], &before_[begin], end - begin) == 0) continue;
      std::uint64_t offset = begin;
      while (from_source_[offset] == before_[offset]) ++offset;
      Difference found = *std::prev(std::ranges::upper_bound(differences, offset, {}, &Difference::offset));
      found.writer.start = start;
      return found;
    }
  }
  return first;
}

Finding LaunchComparison::describe(const UnitSource& source, const std::vector<Difference>& differences,
                                   RunnerProcess& runner) {
  const std::vector<std::byte> wanted(from_source_.begin(), from_source_.end());
  const auto [offset, scalar, argument, writer, field] = first_difference(differences, runner);
  std::string place = fmt::format("byte {:#x} of data memory, before all its buffers,", offset);
  if (argument) {
    const Parameter& parameter = source.facts.parameters[*argument];
    place = parameter.name;
    scalar_at(parameter.type, scalar.offset_bytes, &place);
    place += fmt::format(" (argument {}, byte {})", *argument, scalar.offset_bytes);
  }
  const auto unchanged = [&, at = offset, size = scalar.size_bytes](const std::vector<std::byte>& after) {
    return std::memcmp(&after[at], &before_[at], size) == 0 ? ", as before the launch," : "";
  };
  const std::string group = writer.start != no_start
                                ? source.group_name(starts_[writer.start].range)
                                : fmt::format("a group of kernel \"{}\"", source.kernel.name);
  std::string message = fmt::format(
      "{} is the first that differs: {} is {}{} from the Verilog and {}{} from the source. In all, {} "
      "differ{} in that launch.",
      group, place, scalar.text_at(&from_verilog_[offset]), unchanged(from_verilog_),
      scalar.text_at(&wanted[offset]), unchanged(wanted), counted(differences.size(), "number"),
      differences.size() == 1 ? "s" : "");
  if (writer.is_shared) message += " Other groups write to that number too, so one of them may be at fault.";
  std::string fix =
      "check that the Verilog was built from this source, and that no group depends on what another one "
      "writes.";
  if (argument) {
    const auto& [leeway, atomic] = source.stored_values[*argument];
    if (leeway == Leeway::special_values && scalar.is_floating())
      fix += " If the logic fuses or reorders sums on purpose, write them so in the source, with fma.";
    if (!atomic.empty()) {
      fix += fmt::format(
          " That buffer depends on the order of the atomic at {}. If any order is right, leave "
          "out --source, and let the host program check the result.",
          atomic);
    }
  }
  return make_finding(FindingId::accel_unit_differs, Severity::error, message, fix, source.facts.where);
}

std::optional<Finding> LaunchComparison::compare(const UnitSource& source, RunnerProcess& runner) {
  restore_copy();
  std::optional<Finding> finding;
  for (std::size_t start = 0; start < starts_.size() && !finding; ++start) {
    if (const auto fault = runner.run(starts_[start])) finding = fault->finding;
  }
  if (!finding) {
    std::vector<Difference> differences = find_differences(source, from_verilog_);
    remove_rounding(source, differences);
    finding = remove_reordering(source, differences);
    if (!differences.empty()) finding = describe(source, differences, runner);
    if (!finding) counts_.equal_groups += starts_.size();
  }
  discard();
  return finding;
}

}  // namespace clfit::accel
