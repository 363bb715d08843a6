// Compares what a launch's Verilog units wrote with what the kernel's source writes.
//
// Groups run at the same time and may share memory through atomics, so no group is judged alone. Memory is
// copied when the launch begins. When it ends, the source runs the same groups on that copy, and only a
// difference in the final bytes is traced back to a group. What the host does meanwhile touches neither side.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "accel/source/comparison/elements.hpp"
#include "accel/source/runner_process.hpp"

namespace clfit::accel {

struct ComparisonCounts {
  std::uint64_t equal_groups = 0;     ///< It counts the groups of the launches that agree.
  std::uint64_t rounded_numbers = 0;  ///< These agree, but not in every bit.
};

/// Follows one launch after another.
class LaunchComparison {
 public:
  explicit LaunchComparison(std::uint64_t data_bytes);
  LaunchComparison(const LaunchComparison&) = delete;
  LaunchComparison& operator=(const LaunchComparison&) = delete;
  ~LaunchComparison();

  /// The file that holds the copy of data memory, on which a runner must work.
  [[nodiscard]] std::string copy_path() const;

  /// Returns the start's number in its launch. The first start begins a launch, with `memory` as it is then.
  std::uint32_t add_start(Start start, std::span<const std::byte> memory);
  void add_write(std::uint32_t start, std::uint64_t offset, std::span<const std::byte> bytes);

  /// Both end the launch. The first returns its first difference, or the fault that the source runs into.
  std::optional<Finding> compare(const UnitSource& source, RunnerProcess& runner);
  void discard();

  [[nodiscard]] const ComparisonCounts& counts() const { return counts_; }

 private:
  static constexpr std::size_t page_bytes = 4096;
  static constexpr std::uint32_t no_start = UINT32_MAX;

  struct Writer {
    std::uint32_t start = no_start;  ///< The last start that wrote to a byte in Verilog.
    bool is_shared = false;          ///< Another start did so too.
  };

  /// An argument, and the offset in its elements of one field or lane.
  using FieldKey = std::pair<std::size_t, std::uint64_t>;

  struct Difference {
    std::uint64_t offset = 0;  ///< Where the number lies in data memory.
    Scalar scalar;
    std::optional<std::size_t> argument;
    Writer writer;
    FieldKey field;
  };

  void restore_copy();
  [[nodiscard]] std::optional<std::size_t> argument_at(const UnitSource& source, std::uint64_t offset) const;
  /// The numbers in which `other` differs from what the source left.
  [[nodiscard]] std::vector<Difference> find_differences(const UnitSource& source,
                                                         std::span<const std::byte> other) const;
  [[nodiscard]] std::map<FieldKey, double> typical_magnitudes(const UnitSource& source) const;
  void remove_rounding(const UnitSource& source, std::vector<Difference>& differences);
  std::optional<Finding> remove_reordering(const UnitSource& source,
                                           std::vector<Difference>& differences) const;
  Difference first_difference(const std::vector<Difference>& differences, RunnerProcess& runner);
  Finding describe(const UnitSource& source, const std::vector<Difference>& differences,
                   RunnerProcess& runner);

  io::Descriptor copy_file_;
  std::span<std::byte> from_source_;
  std::vector<std::byte> from_verilog_;
  std::vector<std::byte> before_;
  /// It has an entry for each byte of each page that the Verilog wrote to.
  std::map<std::uint64_t, std::vector<Writer>> writers_;
  std::vector<Start> starts_;
  ComparisonCounts counts_;
};

}  // namespace clfit::accel
