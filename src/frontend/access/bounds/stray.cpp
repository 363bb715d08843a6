#include "frontend/access/bounds/stray.hpp"

namespace clfit::frontend::symbolic {
namespace {

/// Past this much work on one array, its other accesses are left to their guards.
constexpr std::uint64_t most_stray_steps = 500'000;

class StraySearch {
 public:
  StraySearch(Evaluator& evaluator, const Access& access, std::uint64_t array_bytes)
      : evaluator_(evaluator), access_(access), array_bytes_(array_bytes) {}

  /// Halves the box down to single work-items, leaving out the halves that stay within the array.
  std::optional<StrayAccess> search(const Box& box, bool is_certain = false) {
    if (++boxes_ > most_boxes) return std::nullopt;
    evaluator_.begin(box, {}, nullptr, Evaluator::Arithmetic::wrapping);
    std::optional<Piece> outside;
    for (const Piece& piece : evaluator_.pieces_of(access_)) {
      if (!is_inside(piece) && (!outside || piece.is_exact)) outside = piece;
    }
    if (!outside) return std::nullopt;
    std::size_t d = 3;
    while (d > 0 && box[d - 1].size() == 1) --d;
    if (d-- == 0) return outside->is_exact ? std::optional(describe(box, outside->runs)) : std::nullopt;
    Box lower = box;
    Box upper = box;
    lower[d].end = upper[d].begin = box[d].begin + box[d].size() / 2;
    // Where the bound is loose, a search finds nothing however long it takes, so only the ends are tried.
    is_certain |= outside->is_exact;
    if (!is_certain && outside->is_bounded && !is_far_outside(outside->runs)) {
      lower[d].end = box[d].begin + 1;
      upper[d].begin = box[d].end - 1;
    }
    std::optional<StrayAccess> found = search(lower, is_certain);
    return found ? found : search(upper, is_certain);
  }

  [[nodiscard]] bool is_inside(const Piece& piece) const {
    return piece.is_bounded &&
           Range{0, array_bytes_}.contains({piece.runs.begin_bytes, piece.runs.end_bytes});
  }

 private:
  /// This is enough to halve a range of 2^64 work-items.
  static constexpr unsigned most_boxes = 140;

  /// An index that has wrapped gives such runs.
  [[nodiscard]] static bool is_far_outside(const ByteRuns& runs) {
    return runs.begin_bytes < -power_of_two(30);
  }

  StrayAccess describe(const Box& item, const ByteRuns& runs) {
    const auto size_bytes = static_cast<std::int64_t>(access_.size_bytes);
    const std::int64_t begin_bytes = runs.begin_bytes < 0 ? runs.begin_bytes : runs.end_bytes - size_bytes;
    evaluator_.begin(item, {}, nullptr, Evaluator::Arithmetic::unlimited);
    const std::span<const Piece> pieces = evaluator_.pieces_of(access_);
    const auto is_inside_array = [&](const Piece& piece) { return is_inside(piece); };
    return {.node = access_.node,
            .item = {item[0].begin, item[1].begin, item[2].begin},
            .begin_bytes = begin_bytes,
            .end_bytes = begin_bytes + size_bytes,
            .is_write = access_.writes,
            .has_wrapped = !pieces.empty() && std::all_of(pieces.begin(), pieces.end(), is_inside_array)};
  }

  Evaluator& evaluator_;
  const Access& access_;
  std::uint64_t array_bytes_;
  unsigned boxes_ = 0;
};

}  // namespace

std::optional<StrayAccess> find_stray_access(Evaluator& evaluator, const Box& range, const Array& array,
                                             std::uint64_t array_bytes) {
  const std::uint64_t last_step = evaluator.steps() + most_stray_steps;
  for (const Access& access : array.accesses) {
    if (evaluator.steps() > last_step) break;
    if (access.is_opaque || access.joins_branches) continue;
    if (std::optional<StrayAccess> stray = StraySearch(evaluator, access, array_bytes).search(range)) {
      stray->array = array.variable;
      return stray;
    }
  }
  return std::nullopt;
}

}  // namespace clfit::frontend::symbolic
