// Makes a kernel's graph, and works out what each array's accesses depend on.
#include <cstring>
#include <map>
#include <set>
#include <tuple>

#include "frontend/access/symbolic/executor.hpp"

namespace clfit::frontend::symbolic {
namespace {

Graph graph_without_accesses(const KernelSites& sites) {
  Graph graph;
  for (const tree::Variable* parameter : sites.kernel->parameters)
    graph.arrays.emplace_back().variable = parameter;
  graph.parameter_count = graph.arrays.size();
  return graph;
}

bool is_in_local_memory(const Graph& graph, std::size_t array) {
  return array >= graph.parameter_count || graph.arrays[array].variable->type->space == AddressSpace::local;
}

void mark_opaque_accesses(Graph& graph) {
  const auto is_opaque = [&](Id id) { return graph.expressions[id].is_opaque; };
  std::vector<bool> opaque_paths(graph.paths.size());
  for (std::size_t i = 1; i < graph.paths.size(); ++i) {
    const Path& path = graph.paths[i];
    opaque_paths[i] = opaque_paths[path.parent] ||
                      (path.condition != 0 ? is_opaque(path.condition) : !graph.loops[path.loop].is_counted);
  }
  for (Array& array : graph.arrays) {
    for (Access& access : array.accesses) {
      access.is_opaque |= access.offset == 0 || is_opaque(access.offset) || opaque_paths[access.path];
    }
  }
}

/// A store that each branch of a condition makes is certain, though none of the branches is.
void join_stores_on_branches(Graph& graph, Array& array) {
  const Builder build(graph);
  std::map<std::tuple<Id, std::uint64_t, PathId>, std::vector<Id>> branches;
  for (std::size_t i = 0; i < array.accesses.size(); ++i) {
    Access access = array.accesses[i];
    const Path& path = graph.paths[access.path];
    if (!access.writes || access.reads || !access.is_gapless || access.offset == 0 || access.is_opaque ||
        path.condition == 0) {
      continue;
    }
    std::vector<Id>& conditions = branches[{access.offset, access.size_bytes, path.parent}];
    const auto is_opposite = [&](Id other) { return build.are_opposite(other, path.condition); };
    if (std::any_of(conditions.begin(), conditions.end(), is_opposite)) {
      access.path = path.parent;
      access.joins_branches = true;
      array.accesses.push_back(access);
    } else if (conditions.size() < 64) {
      conditions.push_back(path.condition);
    }
  }
}

/// Collects all that some expressions are computed from.
class Dependencies {
 public:
  explicit Dependencies(const Graph& graph) : graph_(graph), has_expression_(graph.expressions.size()) {}

  void add(Id first) {
    std::vector<Id> pending{first};
    while (!pending.empty()) {
      const Id id = pending.back();
      pending.pop_back();
      if (id == 0 || has_expression_[id]) continue;
      has_expression_[id] = true;
      const Expression& expression = graph_.expressions[id];
      pending.insert(pending.end(), {expression.a, expression.b, expression.c});
      if (expression.op == Op::global_id || expression.op == Op::local_id || expression.op == Op::group_id) {
        dimensions |= 1U << expression.index;
        if (expression.op != Op::global_id) grouped_dimensions |= 1U << expression.index;
      } else if (expression.op == Op::element) {
        tables.insert(expression.index);
      } else if (expression.op == Op::trip || expression.op == Op::carried || expression.op == Op::last) {
        const Loop& loop = graph_.loops[expression.index];
        pending.insert(pending.end(), loop.repeats_if.begin(), loop.repeats_if.end());
        for (const Loop::Carried& carried : loop.carried) {
          if (carried.value == id) pending.insert(pending.end(), {carried.initial, carried.next});
        }
      }
    }
  }

  void add_path(PathId id) {
    for (; id != 0 && paths_.insert(id).second; id = graph_.paths[id].parent) {
      const Path& path = graph_.paths[id];
      add(path.condition != 0 ? path.condition : graph_.loops[path.loop].trip);
    }
  }

  [[nodiscard]] bool has(Id id) const { return has_expression_[id]; }

  unsigned dimensions = 0;
  unsigned grouped_dimensions = 0;
  std::set<std::size_t> tables;

 private:
  const Graph& graph_;
  std::vector<bool> has_expression_;
  std::unordered_set<PathId> paths_;
};

void find_dependencies(Graph& graph) {
  Dependencies of_all(graph);
  for (Array& array : graph.arrays) {
    if (array.accesses.empty()) continue;
    Dependencies of_array(graph);
    for (const Access& access : array.accesses) {
      of_array.add(access.offset);
      of_all.add(access.offset);
    }
    // A table that only decides whether an access happens is not worth reading.
    array.tables.assign(of_array.tables.begin(), of_array.tables.end());
    for (const Access& access : array.accesses) of_array.add_path(access.path);
    array.dimensions = of_array.dimensions;
    for (unsigned d = 0; d < 3; ++d) graph.is_grouped[d] |= (of_array.grouped_dimensions >> d & 1U) != 0;
  }
  for (Loop& loop : graph.loops) {
    std::erase_if(loop.carried, [&](const Loop::Carried& carried) { return !of_all.has(carried.value); });
  }
}

}  // namespace

std::optional<Wide> Scalar::read(std::span<const std::span<const std::byte>> values) const {
  const std::size_t size_bytes = type.bits / 8U;
  if (parameter >= values.size() || offset_bytes + size_bytes > values[parameter].size()) return std::nullopt;
  const auto read_as = [&](auto value) {
    std::memcpy(&value, values[parameter].data() + offset_bytes, sizeof value);
    return type.wrapped(value);
  };
  if (size_bytes == 4) return read_as(std::uint32_t{});
  if (size_bytes == 8) return read_as(std::uint64_t{});
  return size_bytes == 2 ? read_as(std::uint16_t{}) : read_as(std::uint8_t{});
}

std::optional<Graph> make_graph_of_effects(const KernelSites& sites) {
  Graph graph = graph_without_accesses(sites);
  try {
    Executor(sites, graph, true).run();
  } catch (const NotModelled&) {
    return std::nullopt;
  }
  return graph;
}

Graph make_graph(const KernelSites& sites) {
  Graph graph = graph_without_accesses(sites);
  try {
    Executor(sites, graph, false).run();
  } catch (const NotModelled&) {
    graph = graph_without_accesses(sites);
    for (std::size_t index = 0; index < sites.sites.size(); ++index) {
      const AccessSite& site = sites.sites[index];
      for (const std::size_t parameter : site.parameters) {
        graph.arrays[parameter].accesses.push_back(
            {.node = site.node, .site = index, .reads = site.reads, .writes = site.writes});
      }
    }
  }
  for (Array& array : graph.arrays) join_stores_on_branches(graph, array);
  mark_opaque_accesses(graph);
  for (std::size_t index = 0; index < graph.arrays.size(); ++index) {
    // Local memory is of interest only where an access certainly leaves it.
    const bool is_local = is_in_local_memory(graph, index);
    std::set<std::tuple<const tree::Node*, std::size_t, PathId, Id, bool>> seen;
    std::vector<Access> kept;
    for (const Access& access : graph.arrays[index].accesses) {
      if ((access.is_opaque && (is_local || access.joins_branches)) || (is_local && access.joins_branches))
        continue;
      if (seen.emplace(access.node, access.site, access.path, access.offset, access.is_opaque).second) {
        kept.push_back(access);
      }
    }
    graph.arrays[index].accesses = std::move(kept);
  }
  find_dependencies(graph);
  return graph;
}

}  // namespace clfit::frontend::symbolic
