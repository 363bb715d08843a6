#include "frontend/access/rebasing/rebasing.hpp"

#include <fmt/format.h>

#include "frontend/access/rebasing/slice_values.hpp"
#include "frontend/access/symbolic/executor.hpp"
#include "frontend/access/walk.hpp"
#include "model/index.hpp"

namespace clfit::frontend {
namespace symbolic {
namespace {

bool is_within(const tree::Span& inner, const tree::Span& outer) {
  return outer.begin <= inner.begin && inner.end <= outer.end;
}

/// Returns a compound literal outside `except` whose address is taken, so that it is a variable with no name.
const tree::Node* addressed_literal_in(const tree::Node& root, const tree::Span& except) {
  for (const tree::Node* node : post_order(root)) {
    if (node->kind != tree::Node::Kind::address_of || is_within(node->span, except)) continue;
    for (const tree::Node* part : post_order(*node)) {
      if (part->kind == tree::Node::Kind::compound_literal) return part;
    }
  }
  return nullptr;
}

/// The id's term, if the subscript is factor * id plus a constant at each end.
const detail::Term* id_term_of(const Subscript& subscript) {
  if (!subscript.begin || !subscript.end || !same_terms(*subscript.begin, *subscript.end)) return nullptr;
  const std::vector<detail::Term>& terms = terms_of(*subscript.begin);
  return terms.size() == 1 && terms[0].kind == detail::Term::Kind::id && terms[0].factor > 0 ? terms.data()
                                                                                             : nullptr;
}

class RebasingProof {
 public:
  RebasingProof(const KernelSites& sites, const Graph& graph, const RebasedLaunch& launch,
                unsigned cut_dimensions, unsigned first_slices)
      : sites_(sites),
        graph_(graph),
        launch_(launch),
        cut_dimensions_(cut_dimensions),
        values_(graph, launch, cut_dimensions, first_slices) {}

  [[nodiscard]] std::optional<Obstacle> find_obstacle() const {
    for (std::size_t d = 0; d < 3 && launch_.is_task; ++d) {
      if (auto obstacle = values_.is_cut(d) ? check_task_loop(d) : std::nullopt) return obstacle;
    }
    std::optional<Obstacle> first;
    for (const Escape& escape : graph_.escapes) {
      if (values_.is_invariant(escape.value)) continue;
      Obstacle obstacle =
          at(escape.node->location, "stores or tests a value that depends on where a slice starts or ends",
             values_.surely_varies(escape.value));
      if (obstacle.is_certain) return obstacle;
      if (!first) first = obstacle;
    }
    for (std::size_t parameter = 0; parameter < graph_.parameter_count; ++parameter) {
      std::optional<Obstacle> obstacle = check_array(parameter);
      if (obstacle && obstacle->is_certain) return obstacle;
      if (!first) first = std::move(obstacle);
    }
    return first;
  }

 private:
  [[nodiscard]] Obstacle at(const tree::Location& location, std::string reason,
                            bool is_certain = false) const {
    return {std::move(reason), sites_.unit->where(location), is_certain};
  }

  [[nodiscard]] bool is_cut(const Subscript& subscript) const {
    return (dimensions_used({&subscript, 1}) & cut_dimensions_) != 0;
  }

  [[nodiscard]] const RebasedArray* window_of(std::size_t parameter) const {
    for (const RebasedArray& array : launch_.arrays) {
      if (array.parameter == parameter && (dimensions_used(array.window) & cut_dimensions_) != 0)
        return &array;
    }
    return nullptr;
  }

  [[nodiscard]] std::optional<Obstacle> check_array(std::size_t parameter) const {
    const Array& array = graph_.arrays[parameter];
    const RebasedArray* window = window_of(parameter);
    if (window != nullptr && sites_.needs_whole_array[parameter]) return sites_.needs_whole_array[parameter];
    const std::string& name = array.variable->name;
    for (const Access& access : array.accesses) {
      const tree::Location& location = access.node->location;
      if (window == nullptr) {
        if (access.offset == 0 || values_.is_invariant(access.offset)) continue;
        return at(
            location,
            fmt::format("indexes {}, which is whole in each slice, by a position within the slice", name),
            values_.surely_varies(access.offset));
      }
      if (access.offset == 0 || !moves_with_window(access, *window)) {
        return at(location, fmt::format("indexes {} in a way that does not move with its window", name));
      }
      if (window->table && !loads_entry(access, *window)) {
        return at(location, fmt::format("uses the offset table {} other than by reading its entries", name));
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool loads_entry(const Access& access, const RebasedArray& array) const {
    const tree::Node& node = *access.node;
    return node.kind == tree::Node::Kind::load && node.type->kind == tree::Type::Kind::integer &&
           access.size_bytes == array.element_bytes && node.type->size_bytes == array.element_bytes &&
           access.has_known_array;
  }

  /// The length of an inner axis in the uncut launch, or zero if it is not known.
  [[nodiscard]] Wide uncut_length(const RebasedArray& array, std::size_t axis) const {
    const unsigned dimensions =
        axis < array.window.size() ? dimensions_used(array.window.subspan(axis, 1)) : 0;
    bool follows_range = false;
    for (std::size_t d = 0; d < 3; ++d)
      follows_range |= (dimensions >> d & 1U) != 0 && launch_.shape.offset[d] > 0;
    for (const RebasedValue& value : launch_.slice_values) {
      follows_range |= !value.is_start && (dimensions >> value.id.dimension & 1U) != 0;
    }
    if (!follows_range) return array.shape[axis];
    const detail::Term* term = id_term_of(array.window[axis]);
    if (term == nullptr || term->id.of_group) return 0;
    const std::size_t d = term->id.dimension;
    const Wide end = Wide{term->factor} * (values_.end_id(d) - 1) + array.window[axis].end->constant();
    return std::max<Wide>(
        std::min<Wide>(end, array.shape[axis]) - Wide{term->factor} * launch_.shape.offset[d], 0);
  }

  /// Whether the access reaches the same element in a slice's window as in that of the uncut launch.
  [[nodiscard]] bool moves_with_window(const Access& access, const RebasedArray& array) const {
    // The offset counts bytes at first, and whole rows once it has passed an axis that is cut.
    Polynomial offset = values_[access.offset];
    Wide size = access.size_bytes;
    Wide stride = array.element_bytes;
    for (std::size_t axis = array.shape.size(); axis-- > 1;) {
      const Wide length = uncut_length(array, axis);
      if (length == 0) return false;
      if (axis >= array.window.size() || !is_cut(array.window[axis])) {
        stride *= length;
        continue;
      }
      const Subscript& subscript = array.window[axis];
      const detail::Term* term = id_term_of(subscript);
      if (term == nullptr || term->id.of_group || subscript.begin->constant() != 0 ||
          subscript.end->constant() != term->factor || array.shape[axis] % term->factor != 0) {
        return false;
      }
      const std::size_t d = term->id.dimension;
      const std::uint64_t end_id = std::min(array.shape[axis] / term->factor, values_.end_id(d));
      const Polynomial count = values_.count(d, end_id);
      if (!(values_.uncut(count) * term->factor == Polynomial(length)) || !is_below(access, d, end_id))
        return false;
      const Wide per_id = stride * term->factor;
      const auto& [monomial, unit] = *count.terms().begin();
      const Polynomial row = offset.factor_of(monomial.front()).divided_by(unit * per_id);
      const Polynomial rest = offset - (row * count + values_.position(d)) * per_id;
      if (!rest.is_constant() || rest.constant() < 0 || rest.constant() + size > per_id) return false;
      offset = row;
      size = stride = 1;
    }
    Polynomial moved;
    if (is_cut(array.window[0]) && !array.window[0].begin) return false;
    for (const detail::Term& term :
         is_cut(array.window[0]) ? terms_of(*array.window[0].begin) : std::vector<detail::Term>{}) {
      if (term.kind == detail::Term::Kind::quotient || term.factor < 0) return false;
      moved =
          moved + (term.kind == detail::Term::Kind::id ? values_.shift(term.id) : values_.base(term.table)) *
                      term.factor;
    }
    return values_.uncut(offset) - offset == moved * stride;
  }

  /// Whether the access is made only at positions whose ids are below `end_id`.
  [[nodiscard]] bool is_below(const Access& access, std::size_t dimension, std::uint64_t end_id) const {
    if (!launch_.is_task && end_id == values_.end_id(dimension)) return true;
    std::vector<std::pair<Id, bool>> pending;
    for (PathId path = access.path; path != 0; path = graph_.paths[path].parent) {
      pending.emplace_back(graph_.paths[path].condition, true);
    }
    for (std::size_t i = 0; i < pending.size() && i < 10'000; ++i) {
      const auto [id, holds] = pending[i];
      const Expression& condition = graph_.expressions[id];
      if (condition.op == Op::negation) {
        pending.emplace_back(condition.a, !holds);
      } else if (condition.op == (holds ? Op::both : Op::either)) {
        pending.insert(pending.end(), {{condition.a, holds}, {condition.b, holds}});
      } else if (const auto bound = values_.bound_in(id)) {
        if (bound->dimension == dimension && bound->is_negated != holds && bound->end_id <= end_id)
          return true;
      }
    }
    return false;
  }

  /// The trips of a task's loop must be as independent as work-items are.
  [[nodiscard]] std::optional<Obstacle> check_task_loop(std::size_t dimension) const {
    const tree::Function& kernel = *sites_.kernel;
    const char name = dimension_names.at(dimension);
    const std::vector<std::uint32_t>& loops = values_.position_loops()[dimension];
    if (loops.size() != 1 || !is_within(graph_.loops[loops[0]].statement->span, kernel.body->span)) {
      return at(kernel.location,
                fmt::format("does not do its work in one loop from 0 up to count({})", name));
    }
    const tree::Node& loop = *graph_.loops[loops[0]].statement;
    if (auto obstacle = check_task_state(loop)) return obstacle;
    for (std::size_t parameter = 0; parameter < graph_.parameter_count; ++parameter) {
      if (auto obstacle = check_task_output(parameter, dimension, loops[0])) return obstacle;
    }
    return std::nullopt;
  }

  /// Integers and pointers that are carried show in the values. Other state must be the trip's own.
  [[nodiscard]] std::optional<Obstacle> check_task_state(const tree::Node& loop) const {
    const tree::Function& kernel = *sites_.kernel;
    // What the head of a for loop declares lasts for all its trips.
    const tree::Span& body =
        (loop.kind == tree::Node::Kind::do_loop ? loop.children.front() : loop.children.back())->span;
    std::vector<const tree::Variable*> changing = variable_uses(loop).assigned;
    const std::unordered_set<const tree::Variable*> escaping = variable_uses(*kernel.body).escaping;
    changing.insert(changing.end(), escaping.begin(), escaping.end());
    for (const tree::Variable* parameter : kernel.parameters) {
      if (parameter->type->space == AddressSpace::local) changing.push_back(parameter);
    }
    std::erase(changing, nullptr);
    std::sort(changing.begin(), changing.end(),
              [](const auto* a, const auto* b) { return a->index < b->index; });
    for (const tree::Variable* variable : changing) {
      const tree::Type& type = *variable->type;
      const bool is_private = variable->space == AddressSpace::private_memory;
      const bool is_followed =
          is_private && !variable->is_volatile && !escaping.contains(variable) &&
          (type.kind == tree::Type::Kind::integer || type.kind == tree::Type::Kind::boolean ||
           (type.kind == tree::Type::Kind::pointer && type.space != AddressSpace::local));
      const bool is_own = is_private && is_within(variable->name_span, body);
      if (is_followed || is_own || variable->space == AddressSpace::constant) continue;
      return at(loop.location,
                fmt::format("may carry {} from one trip of its loop to the next", variable->name));
    }
    if (const tree::Node* literal = addressed_literal_in(*kernel.body, body))
      return at(literal->location, "may carry a compound literal from one trip of its loop to the next");
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Obstacle> check_task_output(std::size_t parameter, std::size_t dimension,
                                                          std::uint32_t loop) const {
    const Array& array = graph_.arrays[parameter];
    if (std::none_of(array.accesses.begin(), array.accesses.end(), std::mem_fn(&Access::writes)))
      return std::nullopt;
    const RebasedArray* window = window_of(parameter);
    const auto is_own_part = [&](const Subscript& subscript) {
      const detail::Term* term = id_term_of(subscript);
      return term != nullptr && term->id.dimension == dimension &&
             subscript.end->constant() - subscript.begin->constant() <= term->factor;
    };
    const bool has_own_part =
        window != nullptr && std::any_of(window->window.begin(), window->window.end(), is_own_part);
    for (const Access& access : array.accesses) {
      PathId path = access.path;
      while (path != 0 && (graph_.paths[path].condition != 0 || graph_.paths[path].loop != loop)) {
        path = graph_.paths[path].parent;
      }
      const bool is_in_body = path != 0 && is_below(access, dimension, values_.end_id(dimension));
      // Sums, least and greatest of integers do not depend on the order of the slices.
      const Accumulation accumulation = sites_.sites[access.site].accumulation;
      const bool commutes = accumulation != Accumulation::none && is_integral(*access.node->type) &&
                            accumulation == sites_.sites[array.accesses.front().site].accumulation;
      if (is_in_body && (has_own_part || commutes)) continue;
      return at(
          access.node->location,
          fmt::format(fmt::runtime(is_in_body ? "writes {}, of which its trips have no separate parts"
                                              : "reaches {}, which it writes, outside the body of its loop"),
                      array.variable->name));
    }
    return std::nullopt;
  }

  const KernelSites& sites_;
  const Graph& graph_;
  const RebasedLaunch& launch_;
  unsigned cut_dimensions_;
  SliceValues values_;
};

}  // namespace
}  // namespace symbolic

std::optional<Obstacle> obstacle_to_rebasing(const KernelSites& sites, const RebasedLaunch& launch,
                                             unsigned cut_dimensions) {
  if (cut_dimensions == 0) return std::nullopt;
  if (sites.needs_one_launch) return sites.needs_one_launch;
  const std::optional<symbolic::Graph> graph = symbolic::make_graph_of_effects(sites);
  if (!graph) {
    return Obstacle{"is too large to follow, or has inline assembly or a goto that leads backward",
                    sites.unit->where(sites.kernel->location)};
  }
  // The first slice along a dimension has no lead, so it is a case of its own.
  unsigned with_leads = 0;
  for (std::size_t d = 0; d < 3; ++d) with_leads |= launch.lead_ids[d] > 0 ? cut_dimensions & 1U << d : 0;
  for (unsigned first_slices = 0; first_slices <= with_leads; ++first_slices) {
    if ((first_slices & ~with_leads) != 0) continue;
    if (auto obstacle =
            symbolic::RebasingProof(sites, *graph, launch, cut_dimensions, first_slices).find_obstacle())
      return obstacle;
  }
  return std::nullopt;
}

}  // namespace clfit::frontend
