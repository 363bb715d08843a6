#include "frontend/tables.hpp"

#include <algorithm>

#include "frontend/syntax.hpp"

namespace clfit::frontend {
namespace {

bool is_plain_list(const Expression& expression) {
  return expression.kind == Expression::Kind::untracked && expression.value == 1;
}

/// Whether `item` initialises all of a `type`, and not just the first part of one.
bool is_whole_item(const Type& type, const Expression& item) {
  if (type.form == Type::Form::number && type.lanes == 1)
    return item.type->form == type.form && item.type->lanes == 1;
  return is_plain_list(item) || (type.form == Type::Form::number && same_representation(type, *item.type));
}

/// Returns whether every initialiser got its entry.
bool add_entries(const Type& type, const Expression& item, std::uint64_t offset_bytes, Table& table) {
  using enum Expression::Kind;
  if (type.is_integral()) {
    if (item.kind == constant)
      table.entries.push_back({offset_bytes, size_of(type), converted(item.value, type.scalar)});
    return item.kind == constant;
  }
  const Expression& list = item.kind == cast ? *item.operands[0] : item;
  const bool is_vector = type.is_integer_vector();
  const Type lane{.form = Type::Form::number, .scalar = type.scalar};
  if (is_vector && list.kind == constant && list.type->scalar != TypeKind::boolean) {
    for (std::size_t at = 0; at < type.lanes; ++at)
      add_entries(lane, list, offset_bytes + at * size_of(lane), table);
    return true;
  }
  const Record* record = type.record;
  const bool has_parts =
      is_vector || type.form == Type::Form::array || (record != nullptr && !record->is_union);
  if (!has_parts || size_of(type) == 0 || !(is_plain_list(list) || (is_vector && list.kind == comma)))
    return false;
  const std::uint64_t part_count = is_vector           ? type.lanes
                                   : record != nullptr ? record->members.size()
                                                       : type.count;
  bool is_complete = true;
  for (std::size_t at = 0; at < list.operands.size(); ++at) {
    if (at == part_count) return false;
    const Type& part = is_vector ? lane : record != nullptr ? *record->members[at].type : *type.element;
    if (!is_whole_item(part, *list.operands[at])) return false;
    const std::uint64_t part_offset_bytes =
        record != nullptr ? record->members[at].offset_bytes : at * size_of(part);
    is_complete =
        add_entries(part, *list.operands[at], offset_bytes + part_offset_bytes, table) && is_complete;
  }
  return is_complete;
}

}  // namespace

std::optional<std::int64_t> Table::integer_at(std::uint64_t offset_bytes, const Type& type) const {
  const auto entry = std::partition_point(entries.begin(), entries.end(),
                                          [&](const Entry& own) { return own.offset_bytes < offset_bytes; });
  if (entry == entries.end() || entry->offset_bytes != offset_bytes || entry->size_bytes != size_of(type) ||
      !type.is_integral()) {
    return std::nullopt;
  }
  return converted(entry->value, type.scalar);
}

Table table_of(const Type& type, const Expression& initialiser) {
  Table table;
  table.is_complete = add_entries(type, initialiser, 0, table);
  return table;
}

std::uint64_t listed_count(const Type& element, const Expression& list) {
  const auto is_element = [&](const Expression* item) { return is_whole_item(element, *item); };
  return is_plain_list(list) && std::all_of(list.operands.begin(), list.operands.end(), is_element)
             ? list.operands.size()
             : 0;
}

}  // namespace clfit::frontend
