// Finds what lvalues stand for, reads and writes them, and notes the accesses to memory.
#include <numeric>
#include <utility>

#include "frontend/access/symbolic/executor.hpp"

namespace clfit::frontend::symbolic {
namespace {

std::vector<std::size_t> positions_from(std::size_t first, std::size_t count) {
  std::vector<std::size_t> positions(count);
  std::iota(positions.begin(), positions.end(), first);
  return positions;
}

/// Returns some value between the least and the greatest of the cells, if they are all constants.
Id any_constant_among(Builder& build, const Cells& cells) {
  std::optional<Range> range;
  for (const Id cell : cells) {
    const std::optional<Wide> value = cell != 0 ? build.constant_of(cell) : std::nullopt;
    if (!value) return 0;
    range = Range{*value, *value}.hull(range.value_or(Range{*value, *value}));
  }
  if (!range || range->is_single()) return range ? cells.front() : 0;
  return build.clamp(build.unknown({65, true}), build.constant(range->least),
                     build.constant(range->greatest));
}

Id is_below(Builder& build, Id index, Wide count) {
  return build.both(build.negation(build.less(index, build.constant(0))),
                    build.less(index, build.constant(count)));
}

}  // namespace

std::size_t Executor::allocate(const void* owner, const Type& type) {
  const std::size_t count = layouts_.count(type);
  const auto [entry, is_new] = first_cells_.try_emplace(owner, cell_count_);
  if (is_new && count <= most_cells_in_variable) cell_count_ += count;
  state_.cells.resize(cell_count_);
  return entry->second;
}

void Executor::declare(const tree::Variable& variable, const std::optional<Cells>& value) {
  if (variable.space != AddressSpace::private_memory || variable.is_volatile ||
      escaping_.contains(&variable)) {
    escape(value.value_or(Cells{}));
    return;
  }
  const Cells cells = completed(value.value_or(Cells{}), *variable.type);
  if (cells.size() <= most_cells_in_variable) {
    const std::size_t first = allocate(&variable, *variable.type);
    std::copy(cells.begin(), cells.end(), state_.cells.data() + first);
  } else {
    escape(cells);
    if (!assigned_.contains(&variable)) fixed_[&variable] = cells;
  }
}

std::optional<std::size_t> Executor::index_of_array(Id array) const {
  const Wide index = build_.constant_of(array).value_or(no_array) - first_array;
  return index >= 0 && index < graph_.arrays.size() ? std::optional(static_cast<std::size_t>(index))
                                                    : std::nullopt;
}

Id Executor::array_of(const tree::Variable& variable) {
  const auto [entry, is_new] = arrays_.try_emplace(&variable, graph_.arrays.size());
  if (is_new) graph_.arrays.emplace_back().variable = &variable;
  return build_.constant(first_array + entry->second);
}

const Cells* Executor::constant_cells(const tree::Variable& variable) {
  if (const auto found = fixed_.find(&variable); found != fixed_.end()) return &found->second;
  if (variable.space != AddressSpace::constant || variable.initializer == nullptr) return nullptr;
  // The initializer may take the variable's own address.
  fixed_[&variable].resize(layouts_.count(*variable.type));
  Cells cells = layouts_.count(*variable.type) == 0 ? Cells{} : value(*variable.initializer);
  cells.resize(layouts_.count(*variable.type));
  for (Id& cell : cells) {
    if (build_[cell].op != Op::constant) cell = 0;
  }
  return &(fixed_[&variable] = std::move(cells));
}

Executor::Place Executor::place_of_variable(const tree::Variable& variable) {
  Place result;
  result.type = variable.type;
  if (const auto first = first_cells_.find(&variable); first != first_cells_.end()) {
    state_.cells.resize(cell_count_);
    result.targets = positions_from(first->second, layouts_.count(*variable.type));
    result.value.emplace();
    for (const std::size_t position : result.targets) result.value->push_back(state_.cells[position]);
    return result;
  }
  result.pointer = {array_of(variable), build_.constant(0)};
  if (const Cells* cells = constant_cells(variable)) {
    charge(cells->size() / 16);
    result.value = *cells;
  }
  return result;
}

Executor::Place Executor::place(const Node& node) {
  const Nesting nesting(*this, node);
  Place result;
  result.type = node.type;
  switch (node.kind) {
    case Kind::variable:
      if (node.variable == nullptr) throw NotModelled{};
      return place_of_variable(*node.variable);
    case Kind::dereference: {
      const Cells pointer = value(*node.children[0]);
      if (pointer.size() != 2) throw NotModelled{};
      result.pointer = {pointer[0], pointer[1]};
      return result;
    }
    case Kind::member:
      return member_of(place(*node.children[0]), static_cast<std::size_t>(node.value));
    case Kind::swizzle:
      return part_of(whole_vector(*node.children[0]), *node.type,
                     is_integral(*node.type) ? std::vector<std::size_t>(node.lanes.begin(), node.lanes.end())
                                             : std::vector<std::size_t>{});
    case Kind::subscript: {
      // The index comes first, because it may assign to the array.
      const Cells index = value(*node.children[1]);
      if (index.size() != 1) throw NotModelled{};
      const Node& base = *node.children[0];
      if (base.type->kind == Type::Kind::vector) {
        result = whole_vector(base);
      } else if (const Node* array = decayed_array(base)) {
        result = place(*array);
      } else {
        const Cells pointer = value(base);
        if (pointer.size() != 2) throw NotModelled{};
        result.pointer = {pointer[0], pointer[1]};
      }
      return element_of(std::move(result), *node.type, index.front());
    }
    case Kind::compound_literal:
      result.value = completed(value(*node.children[0]), *node.type);
      return result;
    case Kind::string:
      return result;
    default:
      if (node.is_lvalue) throw NotModelled{};
      result.value = value(node);
      return result;
  }
}

/// A compiler may load and store a whole vector in order to reach one lane.
Executor::Place Executor::whole_vector(const Node& node) {
  Place vector = place(node);
  if (vector.whole_vector == nullptr) vector.whole_vector = vector.type;
  if (!vector.value) vector.value = read(vector);
  return vector;
}

Executor::Place Executor::part_of(Place whole, const Type& type, const std::vector<std::size_t>& cells) {
  whole.type = &type;
  if (!whole.value) return whole;
  Cells part;
  std::vector<std::size_t> targets;
  for (const std::size_t cell : cells) {
    part.push_back(cell < whole.value->size() ? (*whole.value)[cell] : 0);
    if (cell < whole.targets.size()) targets.push_back(whole.targets[cell]);
  }
  whole.is_exact &= targets.size() == cells.size();
  if (whole.is_exact) whole.targets = std::move(targets);
  whole.value = std::move(part);
  return whole;
}

Executor::Place Executor::member_of(Place record, std::size_t member) {
  const std::vector<tree::Member>& members = record.type->members;
  if (member >= members.size()) throw NotModelled{};
  if (record.pointer.array != 0)
    record.pointer = advanced(record.pointer, build_.constant(1), members[member].offset_bytes);
  const Type& type = *members[member].type;
  std::size_t first = 0;
  for (std::size_t i = 0; i < member && record.value; ++i) first += layouts_.count(*members[i].type);
  charge(member / 16);
  const std::size_t count = record.value ? layouts_.count(type) : 0;
  return part_of(std::move(record), type, positions_from(first, count));
}

Executor::Place Executor::element_of(Place whole, const Type& type, Id index) {
  if (whole.pointer.array != 0 && whole.whole_vector == nullptr) {
    whole.pointer = advanced(whole.pointer, index, type.size_bytes);
  }
  if (whole.pointer.array == 0 || whole.whole_vector != nullptr) escape({index});
  if (!whole.value) return part_of(std::move(whole), type, {});
  const std::vector<Cell>& cells = layouts_.of(type);
  const std::size_t count = cells.empty() ? 0 : whole.value->size() / cells.size();
  const std::optional<Wide> known = build_.constant_of(index);
  if (whole.rows.empty() && type.kind == Type::Kind::array) whole.rows = whole.targets;
  if (cells.empty() || (known && *known >= 0 && *known < count)) {
    const auto first = static_cast<std::size_t>(cells.empty() ? 0 : *known) * cells.size();
    return part_of(std::move(whole), type, positions_from(first, cells.size()));
  }
  escape(*whole.value);
  Cells element(cells.size());
  for (std::size_t cell = 0; cell < cells.size() && count > 0; ++cell) {
    Cells candidates;
    for (std::size_t i = 0; i < count; ++i) candidates.push_back((*whole.value)[i * cells.size() + cell]);
    Id chosen = cells[cell].is_of_pointer ? 0 : any_constant_among(build_, candidates);
    if (chosen == 0 && count <= 32) chosen = pick(candidates, index, 0, count);
    if (chosen != 0) {
      element[cell] = build_.select(is_below(build_, index, count), chosen, build_.unknown(cells[cell].type));
    }
  }
  whole.type = &type;
  whole.value = std::move(element);
  if (!whole.rows.empty()) whole.targets = whole.rows;
  whole.is_exact = false;
  return whole;
}

Id Executor::pick(const Cells& candidates, Id index, std::size_t begin, std::size_t end) {
  if (end - begin == 1) return candidates[begin];
  const std::size_t middle = begin + (end - begin) / 2;
  const Id lower = pick(candidates, index, begin, middle);
  const Id upper = pick(candidates, index, middle, end);
  return build_.select(build_.less(index, build_.constant(middle)), lower, upper);
}

Cells Executor::read(const Place& place) {
  if (place.value) return completed(*place.value, *place.type);
  Cells cells;
  if (place.pointer.array != 0 && layouts_.count(*place.type) <= most_cells_in_variable) {
    for (const Cell& cell : layouts_.of(*place.type)) cells.push_back(load(place.pointer, cell));
  }
  return completed(std::move(cells), *place.type);
}

Id Executor::load(const Pointer& pointer, const Cell& cell) {
  const std::optional<std::size_t> array = index_of_array(pointer.array);
  if (!array || cell.is_of_pointer || cell.type == truth_type) return 0;
  const tree::Variable& variable = *graph_.arrays[*array].variable;
  const Id offset = address(advanced(pointer, build_.constant(1), cell.offset_bytes).offset);
  if (*array < graph_.parameter_count) {
    if (variable.type->space == AddressSpace::local) return 0;
    return build_.load(static_cast<std::uint32_t>(*array), offset, cell.type);
  }
  // A constant table that is reached through a pointer is known if it holds nothing but this type.
  const Cells* table = constant_cells(variable);
  const std::uint64_t size_bytes = cell.type.bits / 8U;
  if (table == nullptr || table->size() * size_bytes != variable.type->size_bytes) return 0;
  charge(table->size() / 16);
  for (const Cell& entry : layouts_.of(*variable.type)) {
    if (entry.type != cell.type || entry.is_of_pointer) return 0;
  }
  const Id misalignment = build_.binary(Op::bit_and, offset, build_.constant(size_bytes - 1));
  const Id is_entry = build_.both(is_below(build_, offset, variable.type->size_bytes),
                                  build_.equal(misalignment, build_.constant(0)));
  return build_.select(is_entry, any_constant_among(build_, *table), build_.unknown(cell.type));
}

void Executor::write(const Place& place, const Cells& value) {
  state_.cells.resize(cell_count_);
  const bool is_exact = place.is_exact && value.size() == place.targets.size();
  if (!is_exact) escape(value);
  for (std::size_t i = 0; i < place.targets.size() && !is_exact; ++i)
    escape({state_.cells[place.targets[i]]});
  for (std::size_t i = 0; i < place.targets.size(); ++i)
    state_.cells[place.targets[i]] = is_exact ? value[i] : 0;
}

Id Executor::address(Id offset) {
  return graph_.address_bits == 64 ? build_.wrap(offset, offset_type) : offset;
}

Executor::Pointer Executor::advanced(const Pointer& pointer, Id count, Wide size_bytes) {
  return {pointer.array, build_.add(pointer.offset, build_.multiply(count, build_.constant(size_bytes)))};
}

void Executor::note(const Node& node, const Place& place) {
  if (place.pointer.array == 0) {
    note(node, std::nullopt, {}, {});
    return;
  }
  const Type& type = place.whole_vector != nullptr ? *place.whole_vector : *place.type;
  note(node, std::nullopt, place.pointer,
       {.size_bytes = type.size_bytes,
        .reads = node.kind != Kind::assign,
        .writes = node.kind != Kind::load,
        .is_gapless = place.whole_vector == nullptr && layouts_.is_gapless(type)});
}

void Executor::note(const Node& node, std::optional<std::size_t> argument, const Pointer& pointer,
                    Access access) {
  if (is_rehearsal_ || !state_.is_reached) return;
  escape({pointer.array});
  access.node = &node;
  access.is_opaque = is_in_test_;
  access.has_known_array = build_[pointer.array].op == Op::constant;
  access.path = state_.path;
  bool is_site = false;
  for (auto [entry, end] = sites_of_node_.equal_range(&node); entry != end; ++entry) {
    const AccessSite& site = sites_.sites[entry->second];
    if (argument && site.argument != *argument) continue;
    is_site = true;
    Access of_site = access;
    of_site.site = entry->second;
    of_site.reads = site.reads;
    of_site.writes = site.writes;
    note_in_arrays(pointer, of_site, &site, 0);
  }
  if (!is_site) note_in_arrays(pointer, access, nullptr, 0);
}

void Executor::note_in_arrays(const Pointer& pointer, Access access, const AccessSite* site, unsigned depth) {
  const Expression array = build_[pointer.array];
  if (array.op == Op::select && pointer.offset != 0 && depth < 6) {
    const Expression offset = build_[pointer.offset];
    const bool is_chosen_alike = offset.op == Op::select && offset.c == array.c;
    const PathId path = access.path;
    access.path = build_.extend(path, array.c);
    note_in_arrays({array.a, is_chosen_alike ? offset.a : pointer.offset}, access, site, depth + 1);
    access.path = build_.extend(path, build_.negation(array.c));
    note_in_arrays({array.b, is_chosen_alike ? offset.b : pointer.offset}, access, site, depth + 1);
    return;
  }
  charge(1);
  if (pointer.offset != 0 && access.size_bytes != 0) access.offset = address(pointer.offset);
  if (array.op != Op::constant) {
    // An offset counts from the start of the array that it is in, whichever that is.
    access.is_opaque = true;
    if (site == nullptr || site->may_reach_others) escape({pointer.offset});
    if (site == nullptr) return;
    charge(site->parameters.size());
    for (const std::size_t parameter : site->parameters) graph_.arrays[parameter].accesses.push_back(access);
  } else if (const std::optional<std::size_t> known = index_of_array(pointer.array)) {
    const std::size_t index = *known;
    const tree::Variable& variable = *graph_.arrays[index].variable;
    const bool is_parameter = index < graph_.parameter_count;
    const bool is_local = (is_parameter ? variable.type->space : variable.space) == AddressSpace::local;
    if (!is_parameter || site == nullptr) escape({pointer.offset});
    if (is_local || (is_parameter && site != nullptr)) graph_.arrays[index].accesses.push_back(access);
  } else {
    escape({pointer.offset});
  }
}

}  // namespace clfit::frontend::symbolic
