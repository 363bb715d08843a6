// What a kernel may touch, as a sound function of its launch and of a box of its work-items.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/region.hpp"
#include "frontend/access/sites.hpp"
#include "model/byte_runs.hpp"

namespace clfit::frontend {

/// The integers of one type at offset_bytes + i * stride_bytes in a parameter's array, for i below `count`.
struct TableQuery {
  std::size_t parameter = 0;
  TypeKind kind = TypeKind::i32;
  std::int64_t offset_bytes = 0;
  std::uint64_t stride_bytes = 0;
  std::uint64_t count = 0;
};

/// The least and the greatest of some integers. By default it holds none.
struct ValueBounds {
  std::int64_t least = INT64_MAX;
  std::int64_t greatest = INT64_MIN;

  [[nodiscard]] bool empty() const { return least > greatest; }
  void include(const ValueBounds& other) {
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
  }
};

/// Entries whose top bit is set are bounded apart, so that a -1 for "no neighbour" widens no window.
struct EntryBounds {
  ValueBounds top_bit_clear;
  ValueBounds top_bit_set;

  [[nodiscard]] bool empty() const { return top_bit_clear.empty() && top_bit_set.empty(); }
  void include(const EntryBounds& other) {
    top_bit_clear.include(other.top_bit_clear);
    top_bit_set.include(other.top_bit_set);
  }
};

/// Bounds those of the integers that lie within the array. It returns nothing for an array that is not known,
/// or that the launch may write. It may be asked the same thing repeatedly.
using TableReader = std::function<std::optional<EntryBounds>(const TableQuery&)>;

/// A launch as the kernel sees it. Dimensions that it lacks keep their defaults.
struct LaunchShape {
  std::size_t dimensions = 1;
  std::array<std::uint64_t, 3> global{1, 1, 1};
  std::array<std::uint64_t, 3> local{1, 1, 1};
  std::array<std::uint64_t, 3> offset{};
};

/// The addresses of a kernel's accesses, as symbolic expressions. It is immutable, and safe to share between
/// threads. Making it takes time in proportion to the kernel, up to a limit past which accesses are
/// unbounded.
class KernelSummary {
 public:
  /// `sites` must outlive this.
  explicit KernelSummary(const KernelSites& sites);

  /// Has a bit for each dimension whose ids the parameter's footprint may depend on.
  [[nodiscard]] unsigned dimensions_of(std::size_t parameter) const;
  /// The parameters whose values may bound this parameter's footprint.
  [[nodiscard]] std::span<const std::size_t> tables_of(std::size_t parameter) const;
  /// Measures the kernel, with its calls inlined.
  [[nodiscard]] std::size_t expression_count() const;

  struct Graph;
  [[nodiscard]] const Graph& graph() const { return *graph_; }

 private:
  std::shared_ptr<const Graph> graph_;
};

/// An access outside an array, or outside local memory, that one work-item certainly makes.
struct StrayAccess {
  const tree::Node* node = nullptr;
  /// The kernel's parameter, or its local array.
  const tree::Variable* array = nullptr;
  std::array<std::uint64_t, 3> item{};
  std::int64_t begin_bytes = 0;
  std::int64_t end_bytes = 0;
  bool is_write = false;
  /// The index has wrapped around in a type of 32 bits, and would otherwise lie within the array.
  bool has_wrapped = false;
};

/// Evaluates a summary for one launch. It is not safe to share between threads.
class LaunchSummary {
 public:
  /// `values` has the bytes of each parameter that is passed by value, and is empty for the others and for a
  /// value that is not known. It keeps no reference to them. `kernel` must outlive this.
  LaunchSummary(const KernelSummary& kernel, const LaunchShape& launch,
                std::span<const std::span<const std::byte>> values);
  LaunchSummary(const LaunchSummary&) = delete;
  LaunchSummary& operator=(const LaunchSummary&) = delete;
  ~LaunchSummary();

  /// Sets `footprint` to all that the work-items with the global ids `box` may do to the parameter's array,
  /// provided that no earlier access of theirs was outside an array. The box is not empty, and need not be
  /// whole groups. Without `tables`, every value that is loaded from an array counts as unknown.
  void find(std::size_t parameter, const Box& box, Footprint& footprint, const TableReader* tables = nullptr);

  /// Searches the accesses whose bounds leave their array. `size_bytes` has the size of each parameter that
  /// is an array or local memory. Finding nothing proves nothing. It reuses what find() gave for the whole
  /// range.
  std::optional<StrayAccess> find_stray_access(std::span<const std::uint64_t> size_bytes);

  /// Whether it is proved that no work-item reads through `input` an offset that another one writes through
  /// `output`.
  bool is_elementwise(std::size_t input, std::size_t output);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace clfit::frontend
