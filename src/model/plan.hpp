// A job cut to fit a device, as a plain value.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/budget.hpp"
#include "model/piece.hpp"

namespace clfit::plan {

/// What a job does with an array, and so what moves.
enum class Access : std::uint8_t {
  read,       ///< Uploaded.
  write,      ///< Starts as zeros; downloaded.
  overwrite,  ///< Meant to be written in full, so only its windows are set; downloaded.
  update,     ///< Uploaded and downloaded.
  scratch,    ///< Never moves.
};

constexpr bool is_uploaded(Access access) { return access == Access::read || access == Access::update; }
constexpr bool is_downloaded(Access access) { return access != Access::read && access != Access::scratch; }

struct Array {
  std::string name;
  Access access = Access::read;
  std::uint64_t element_bytes = 1;
  /// Whether a window's rows lie back to back on the device, or keep the gaps that they have on the host.
  bool packed = true;
  /// Its kernels are a user's, which may skip elements. So a written window that is not uploaded starts as
  /// zeros, and never as what its buffer last held.
  bool may_be_skipped = false;
};

/// The part of one array that a step needs on the device.
struct Window {
  Region region;
  /// The buffer's size, padding included. Zero if the step needs none: it does not use the array, or the
  /// array is on the device already.
  std::uint64_t device_bytes = 0;
  /// Padding before the region's first byte.
  std::uint64_t lead_bytes = 0;
  /// Stays on the device after the run, for the next one.
  bool kept = false;

  bool operator==(const Window&) const = default;
};

/// Steps that run in order on one device and own a part of the output.
struct Slice {
  Interval steps;
  /// The slice as a piece of a later plan.
  Piece part;
  /// Which of the request's pieces it is a part of.
  std::size_t piece = 0;
};

/// What to plan.
struct Request {
  /// Slices of an earlier plan of the job; none for the whole job. Each becomes one or more slices, in order.
  std::span<const Piece> pieces;
  /// Heavier pieces are cut, as far as they can be, even if they fit.
  std::uint64_t most_weight = unlimited;
  /// The plan only makes pieces, so its slices need not fit.
  bool only_divides = false;
  /// Whether the pieces' summation is for this kind of device.
  bool keeps_summation = true;
  /// Inputs that stay large however light a piece is come in parts of about this size, where that keeps the
  /// summation.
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
  /// Later slices belong to this piece of the request.
  void begin_piece(std::size_t piece) { piece_ = piece; }
  /// Of the last slice. Unless changed, it is the hull of the steps, and weighs its volume.
  [[nodiscard]] Piece& last_part() { return slices_.back().part; }
  /// Notes that the pieces' own summation did not fit, so results may differ in their last bits.
  void move_summation() { moves_summation_ = true; }
  /// Notes that a cut may change what the kernel computes, so none is made just to spare memory.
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
  /// Which limits forced the cut; empty if none did.
  [[nodiscard]] const std::string& cut_reason() const { return cut_reason_; }

  [[nodiscard]] bool moves_summation() const { return moves_summation_; }
  [[nodiscard]] bool is_cut_only_at_need() const { return is_cut_only_at_need_; }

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
  bool moves_summation_ = false;
  bool is_cut_only_at_need_ = false;
};

/// The smallest box that holds both.
Box hull_of(const Box& one, const Box& other);
/// An empty side counts as 1.
std::uint64_t volume_of(const Box& box);
/// The longest of each side.
std::array<std::uint64_t, 3> largest_sides(std::span<const Piece> pieces);

/// Such as "rows 0:512, columns 0:64".
std::string describe_box(const Plan& plan, const Box& box);

/// The slices, their windows and bytes, and the limit that forced the cut, for people to read.
std::string describe(const Plan& plan);

}  // namespace clfit::plan
