// A job cut to fit a device, as a plain value.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/budget.hpp"
#include "model/piece.hpp"

namespace clfit::plan {

/// The sides of a box.
using Extents = std::array<std::uint64_t, 3>;

/// What a job does with an array, which decides what is transferred.
enum class Access : std::uint8_t {
  read,       ///< It is uploaded.
  write,      ///< It starts as zeros, and is downloaded.
  overwrite,  ///< Its windows are written in full and downloaded. The rest is left as it was.
  update,     ///< It is uploaded and downloaded.
  scratch,    ///< It exists only on the device.
};

constexpr bool is_uploaded(Access access) { return access == Access::read || access == Access::update; }
constexpr bool is_downloaded(Access access) { return access != Access::read && access != Access::scratch; }

struct Array {
  std::string name;  ///< One without a name is left out of descriptions.
  Access access = Access::read;
  std::uint64_t element_bytes = 1;
  /// Whether a window's rows lie back to back on the device, or keep the gaps that they have on the host.
  bool packed = true;
  /// Is set for a user's kernel, which may skip elements. A written window that is not uploaded then starts
  /// as zeros, and never as what its buffer last held.
  bool may_be_skipped = false;
  /// Is set if this is a further buffer for the earlier array with that index, which a step reaches in
  /// several places.
  std::optional<std::size_t> part_of;
  /// The array comes to the device page by page, as the kernel asks for it, and its window has no buffer. Or
  /// it is the scratch memory for such pages and their tables.
  bool is_paged = false;
};

/// What is known of one window beyond its array's Access.
enum class WindowUse : std::uint8_t {
  as_array,
  only_read,    ///< The step writes none of it, so it is not downloaded.
  overwritten,  ///< The step writes all of it and reads none, so it is neither uploaded nor cleared.
};

/// The part of one array that a step needs on the device.
struct Window {
  Region region;
  /// The buffer's size, padding included. Zero if the step needs none: it does not use the array, or the
  /// array is on the device already.
  std::uint64_t device_bytes = 0;
  /// Padding before the region's first byte.
  std::uint64_t lead_bytes = 0;
  /// Whether it stays on the device after the run, for the next run to use.
  bool kept = false;
  WindowUse use = WindowUse::as_array;

  bool operator==(const Window&) const = default;
};

/// Steps that run in order on one device and own a part of the output.
struct Slice {
  Interval steps;
  /// Describes the slice as a piece, so that another plan can be asked for just this part of the job.
  Piece part;
  /// The index of the request's piece that the slice is a part of.
  std::size_t piece = 0;
};

/// Says which parts of a job to plan, and how finely.
struct Request {
  /// Each piece becomes one or more slices, in order. Without any, the whole job is planned.
  std::span<const Piece> pieces;
  /// Heavier pieces are cut, as far as they can be, even if they fit.
  std::uint64_t most_weight = unlimited;
  /// Is set if the slices will only serve as smaller pieces, so that they need not fit the budget.
  bool only_divides = false;
  /// Whether the pieces' reduction order was chosen for this kind of device, and so should be kept.
  bool keeps_reduction_order = true;
  /// An input that stays large however light a piece is, such as the vector of a sparse product, is sent in
  /// parts of about this size, if that keeps the reduction order.
  std::uint64_t most_input_bytes = unlimited;
};

/// A window that the following step names again stays on the device: it is uploaded before the first step
/// of such a series and downloaded after the last.
class Plan {
 public:
  Plan() = default;
  /// `axes` names what each side of a step's box counts; unused sides have no name.
  Plan(std::vector<Array> arrays, std::array<std::string, 3> axes, const Budget& budget,
       std::string cut_reason);

  void reserve(std::size_t step_count);
  /// `windows` has one entry for each array.
  void add_slice(const Box& box, std::span<const Window> windows);
  /// Adds a further step to the last slice.
  void add_step(const Box& box, std::span<const Window> windows);
  /// Adds an array whose window starts as this one, and moves on by `step_bytes` with each step.
  void add_array(Array array, Window window, std::uint64_t step_bytes = 0);
  /// Removes the slices that start at this step or later.
  void truncate(std::size_t step_count);
  void set_cut_reason(std::string reason) { cut_reason_ = std::move(reason); }
  /// Later slices belong to this piece of the request.
  void begin_piece(std::size_t piece) { piece_ = piece; }
  /// Gives the last slice's piece for a planner to adjust. It starts as the hull of the slice's steps, with
  /// its volume as its weight.
  [[nodiscard]] Piece& last_part() { return slices_.back().part; }
  /// Notes that the pieces' own reduction order did not fit, so results may differ in their last bits.
  void move_reduction_order() { moves_reduction_order_ = true; }
  /// Notes that a cut may change what the kernel computes, so none is made to spare memory or to stop soon.
  void cut_only_at_need() { is_cut_only_at_need_ = true; }

  [[nodiscard]] const std::vector<Array>& arrays() const { return arrays_; }
  [[nodiscard]] const std::vector<Slice>& slices() const { return slices_; }
  [[nodiscard]] std::size_t step_count() const { return boxes_.size(); }
  [[nodiscard]] const Box& box(std::size_t step) const { return boxes_[step]; }
  [[nodiscard]] std::span<const Window> windows(std::size_t step) const {
    return std::span(windows_).subspan(step * arrays_.size(), arrays_.size());
  }
  [[nodiscard]] const std::array<std::string, 3>& axes() const { return axes_; }
  [[nodiscard]] const Budget& budget() const { return budget_; }
  /// Completes "cut by", or is empty if the job is not cut.
  [[nodiscard]] const std::string& cut_reason() const { return cut_reason_; }

  [[nodiscard]] bool moves_reduction_order() const { return moves_reduction_order_; }
  [[nodiscard]] bool is_cut_only_at_need() const { return is_cut_only_at_need_; }

  /// The index of the array that this one is a part of, or else its own.
  [[nodiscard]] std::size_t owner_of(std::size_t array) const {
    return arrays_[array].part_of.value_or(array);
  }
  /// Whether `step` finds this window on the device from the step before.
  [[nodiscard]] bool inherits(std::size_t step, std::size_t array) const {
    return step > 0 && step < step_count() && windows(step)[array] == windows(step - 1)[array];
  }
  /// The bytes of all of an array's windows but those that a step inherits.
  [[nodiscard]] std::uint64_t fresh_bytes(std::size_t array) const;
  /// The bytes of all kept windows, each counted once.
  [[nodiscard]] std::uint64_t kept_bytes() const;
  /// The most memory that kept windows and `step_depth` consecutive steps need together.
  [[nodiscard]] std::uint64_t needed_bytes(std::size_t step_depth = 1) const;

 private:
  std::vector<Array> arrays_;
  std::array<std::string, 3> axes_;
  Budget budget_;
  std::string cut_reason_;
  std::vector<Slice> slices_;
  std::vector<Box> boxes_;
  std::vector<Window> windows_;
  std::size_t piece_ = 0;
  bool moves_reduction_order_ = false;
  bool is_cut_only_at_need_ = false;
};

/// The smallest box that holds both.
Box hull_of(const Box& one, const Box& other);
constexpr Extents sides_of(const Box& box) { return {box[0].size(), box[1].size(), box[2].size()}; }
/// Multiplies the sides. An empty side is an unused axis, and counts as 1.
std::uint64_t volume_of(const Box& box);
/// Returns, for each axis, the longest side that any of the pieces has.
Extents largest_sides(std::span<const Piece> pieces);

/// Returns text such as "rows 0:512, columns 0:64".
std::string describe_box(const Plan& plan, const Box& box);

/// Lists the slices, their windows and bytes, and the limit that forced the cut, for people to read.
std::string describe(const Plan& plan);

}  // namespace clfit::plan
