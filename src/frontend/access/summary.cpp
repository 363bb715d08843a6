#include "frontend/access/summary.hpp"

#include "frontend/access/bounds/elementwise.hpp"
#include "frontend/access/bounds/evaluator.hpp"
#include "frontend/access/bounds/stray.hpp"
#include "frontend/access/symbolic/executor.hpp"

namespace clfit::frontend {

struct KernelSummary::Graph : symbolic::Graph {};

KernelSummary::KernelSummary(const KernelSites& sites)
    : graph_(std::make_shared<const Graph>(Graph{symbolic::make_graph(sites)})) {}

unsigned KernelSummary::dimensions_of(std::size_t parameter) const {
  return graph_->arrays.at(parameter).dimensions;
}

std::span<const std::size_t> KernelSummary::tables_of(std::size_t parameter) const {
  return graph_->arrays.at(parameter).tables;
}

std::size_t KernelSummary::expression_count() const { return graph_->expressions.size(); }

struct LaunchSummary::State {
  State(const symbolic::Graph& kernel, const LaunchShape& launch,
        std::span<const std::span<const std::byte>> values)
      : graph(kernel), evaluator(kernel, launch, values), hulls(kernel.arrays.size()) {
    for (std::size_t d = 0; d < 3; ++d) whole[d] = {launch.offset[d], launch.offset[d] + launch.global[d]};
  }

  const symbolic::Graph& graph;
  symbolic::Evaluator evaluator;
  Box whole;
  /// Has for some arrays a range that covers the bytes of the whole launch's accesses that are not opaque.
  std::vector<std::optional<symbolic::Range>> hulls;
};

LaunchSummary::LaunchSummary(const KernelSummary& kernel, const LaunchShape& launch,
                             std::span<const std::span<const std::byte>> values)
    : state_(std::make_unique<State>(kernel.graph(), launch, values)) {}

LaunchSummary::~LaunchSummary() = default;

void LaunchSummary::find(std::size_t parameter, const Box& box, Footprint& footprint,
                         const TableReader* tables) {
  footprint.clear();
  const symbolic::Array& array = state_->graph.arrays.at(parameter);
  if (array.variable->type->space == AddressSpace::local) return;
  state_->evaluator.begin(box, array.tables, tables != nullptr && *tables ? tables : nullptr);
  symbolic::Range hull{0, 0};
  for (const symbolic::Access& access : array.accesses) {
    for (const symbolic::Piece& piece : state_->evaluator.pieces_of(access)) {
      const bool is_certain = piece.is_exact && access.is_gapless && !access.is_opaque;
      if (access.joins_branches && !is_certain) continue;
      footprint.push_back(
          {access.site, access.reads, access.writes, piece.is_bounded, is_certain, piece.runs});
      if (access.is_opaque) continue;
      hull = hull.hull(piece.is_bounded ? symbolic::Range{piece.runs.begin_bytes, piece.runs.end_bytes}
                                        : symbolic::Range{-1, 0});
    }
  }
  if (box == state_->whole) state_->hulls[parameter] = hull;
}

std::optional<StrayAccess> LaunchSummary::find_stray_access(std::span<const std::uint64_t> size_bytes) {
  const symbolic::Graph& graph = state_->graph;
  if (std::any_of(state_->whole.begin(), state_->whole.end(), std::mem_fn(&Interval::empty)))
    return std::nullopt;
  for (std::size_t index = 0; index < graph.arrays.size(); ++index) {
    const symbolic::Array& array = graph.arrays[index];
    const bool is_parameter = index < graph.parameter_count;
    if (array.accesses.empty() || (is_parameter && index >= size_bytes.size())) continue;
    const std::uint64_t array_bytes = is_parameter ? size_bytes[index] : array.variable->type->size_bytes;
    if (state_->hulls[index] && symbolic::Range{0, array_bytes}.contains(*state_->hulls[index])) continue;
    if (auto stray = symbolic::find_stray_access(state_->evaluator, state_->whole, array, array_bytes))
      return stray;
  }
  return std::nullopt;
}

bool LaunchSummary::is_elementwise(std::size_t input, std::size_t output) {
  const std::vector<symbolic::Array>& arrays = state_->graph.arrays;
  return symbolic::is_elementwise(state_->evaluator, state_->whole, arrays.at(input), arrays.at(output));
}

}  // namespace clfit::frontend
