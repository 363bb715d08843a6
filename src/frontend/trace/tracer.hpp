// Which bytes a launch touches, found by following work-items through the kernel's integer arithmetic.
//
// Floating-point values, and memory whose contents are not given, are unknown; what depends on them is
// skipped. So every access that is recorded is one that the launch makes, and there may be others. That suits
// a search for mistakes. To bound all that a launch may touch, use frontend/access/summary.hpp.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "base/byte_set.hpp"
#include "frontend/tree/tree.hpp"

namespace clfit::trace {

using ItemId = std::array<std::uint64_t, 3>;

struct ArgumentValue {
  std::span<const std::byte> bytes;  ///< A value; or the start of a buffer, if it stays so during the launch.
  bool is_null = false;
  std::uint64_t array_bytes = 0;  ///< Of a buffer or of local memory; else 0.
};

struct LaunchValues {
  std::size_t dimensions = 1;
  ItemId global{1, 1, 1};
  ItemId local{1, 1, 1};  ///< Zeros if the driver chooses.
  ItemId offset{};
  std::span<const ArgumentValue> arguments;
};

/// One access by one work-item.
struct Touch {
  std::int64_t begin = 0;  ///< Bytes from the start of the array.
  std::int64_t end = 0;
  bool is_write = false;
  ItemId item{};
  tree::Location location;
};

/// What a launch does with one parameter, or with one of the kernel's local arrays.
struct ArrayUse {
  ByteSet reads;
  ByteSet writes;
  ByteSet first_reads;  ///< Reads that nothing in the same launch can have prepared.
  std::uint64_t widest_read_bytes = 0;
  std::optional<Touch> lowest;
  std::optional<Touch> highest;
  bool has_other_reads = false;  ///< At offsets that are unknown, or too scattered to keep.
  bool has_other_writes = false;
  bool has_other_first_reads = false;
  bool is_computed_with = false;  ///< Its values enter arithmetic, and are not only moved.
  bool is_bit_cast = false;       ///< Its values go through as_T.
  bool is_followed = false;       ///< One of its values is used as an address.

  std::string_view local_name;  ///< Of a local array.
  std::uint64_t local_bytes = 0;
};

struct Accesses {
  std::vector<ArrayUse> arrays;   ///< The parameters, then the local arrays.
  bool skipped_code = false;      ///< Some code that may touch memory was not followed.
  bool keeps_runs = true;         ///< If not, its arrays have only their lowest and highest accesses.
  bool lacks_local_size = false;  ///< The kernel asked about its group, whose size the driver chooses.
  bool is_exhaustive = false;     ///< Every work-item and loop iteration was followed, not a sample.
  std::uint64_t steps = 0;        ///< The work that it took; a step is some nanoseconds.
};

/// How much work the tracer may spend on a launch.
struct Effort {
  std::uint64_t sample_steps = 0;  ///< For the corners of the range, and where bounds checks start to bite.
  std::uint64_t exhaustive_steps = 0;  ///< For all work-items, if they seem to fit; else for more samples.
};

class ItemTracer;

/// It is not safe to share between threads.
class Tracer {
 public:
  /// The unit must outlive the tracer, and the accesses that it finds.
  Tracer(const tree::Unit& unit, const tree::Function& kernel);
  ~Tracer();

  Accesses find(const LaunchValues& launch, Effort effort);
  /// Whether the range's last work-item, in its first `step_limit` steps, reaches outside the sizes that
  /// `launch` gives its arrays. It allocates nothing after the first call.
  bool last_item_strays(const LaunchValues& launch, std::uint64_t step_limit);
  /// Returns the "file:line" in the kernel's source.
  [[nodiscard]] std::string where(const Touch& touch) const { return unit_.where(touch.location); }

 private:
  Accesses find_as_given(const LaunchValues& launch, Effort effort);

  const tree::Unit& unit_;
  std::unique_ptr<ItemTracer> item_tracer_;
  Accesses scratch_;
};

}  // namespace clfit::trace
