#include "frontend/access/builtin_access.hpp"

#include <algorithm>
#include <initializer_list>

#include "base/text.hpp"
#include "frontend/access/walk.hpp"

namespace clfit::frontend {
namespace builtin_access {

using Accesses = std::vector<BuiltinAccess>;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool take_prefix(std::string_view& name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  return true;
}

/// An access to the one element that an argument points to.
std::optional<BuiltinAccess> element_at(const tree::Node& call, std::size_t argument, bool reads,
                                        bool writes) {
  if (argument >= call.children.size() || !is_pointer(*call.children[argument])) return std::nullopt;
  const tree::Type& element = *call.children[argument]->type->element;
  if (element.size_bytes == 0) return std::nullopt;
  return BuiltinAccess{.pointer_argument = argument,
                       .step_bytes = element.size_bytes,
                       .size_bytes = element.size_bytes,
                       .alignment_bytes = element.alignment_bytes,
                       .reads = reads,
                       .writes = writes};
}

/// `ending` is what follows "vload" or "vstore", such as "4" or "a_half3_rtz".
std::optional<Accesses> of_vector_function(const tree::Node& call, std::string_view ending, bool is_store) {
  std::optional<BuiltinAccess> access = element_at(call, is_store ? 2 : 1, !is_store, is_store);
  const bool is_aligned = take_prefix(ending, "a_half");
  if (!is_aligned) take_prefix(ending, "_half");
  ending = ending.substr(0, ending.find("_rt"));
  const std::optional<std::uint64_t> lanes = ending.empty() ? 1 : parsed_number<std::uint64_t>(ending);
  if (!access || !lanes) return std::nullopt;
  access->offset_argument = access->pointer_argument - 1;
  access->step_bytes *= is_aligned && *lanes == 3 ? 4 : *lanes;
  access->size_bytes *= *lanes;
  if (is_aligned) access->alignment_bytes = access->step_bytes;
  return Accesses{*access};
}

std::optional<Accesses> of_atomic(const tree::Node& call, std::string_view operation) {
  const bool only_writes = is_one_of(operation, {"store", "init", "flag_clear"});
  std::optional<BuiltinAccess> access = element_at(call, 0, !only_writes, operation != "load");
  if (!access) return std::nullopt;
  if (is_one_of(operation, {"add", "sub", "inc", "dec"})) access->accumulation = Accumulation::add;
  if (operation == "min") access->accumulation = Accumulation::min;
  if (operation == "max") access->accumulation = Accumulation::max;
  Accesses accesses{*access};
  if (const auto expected = element_at(call, 1, true, true)) accesses.push_back(*expected);
  return accesses;
}

std::optional<Accesses> of_async_copy(const tree::Node& call) {
  std::optional<BuiltinAccess> target = element_at(call, 0, false, true);
  std::optional<BuiltinAccess> source = element_at(call, 1, true, false);
  if (!target || !source) return std::nullopt;
  target->count_argument = source->count_argument = 2;
  if (call.name == "async_work_group_strided_copy") {
    (call.children[0]->type->space == AddressSpace::local ? source : target)->stride_argument = 3;
  }
  return Accesses{*target, *source};
}

}  // namespace builtin_access

std::string_view atomic_operation(std::string_view name) {
  using namespace builtin_access;
  if (!take_prefix(name, "atomic_") && !take_prefix(name, "atom_")) return {};
  take_prefix(name, "fetch_");
  name = name.substr(0, name.find("_explicit"));
  if (name.starts_with("compare_exchange_")) return "cmpxchg";
  if (name == "exchange") return "xchg";
  const bool is_known =
      is_one_of(name, {"add", "sub", "inc", "dec", "min", "max", "and", "or", "xor", "xchg", "cmpxchg",
                       "load", "store", "init", "flag_clear", "flag_test_and_set"});
  return is_known ? name : std::string_view();
}

std::optional<std::vector<BuiltinAccess>> accesses_of_builtin(const tree::Node& call) {
  using namespace builtin_access;
  std::string_view name = call.name;
  const bool has_pointer = std::any_of(call.children.begin(), call.children.end(),
                                       [](const tree::Node* argument) { return is_pointer(*argument); });
  if (!has_pointer || is_one_of(name, {"prefetch", "wait_group_events", "to_global", "to_local", "to_private",
                                       "get_fence"})) {
    return Accesses{};
  }
  if (const std::string_view operation = atomic_operation(name); !operation.empty())
    return of_atomic(call, operation);
  if (is_async_copy(name)) return of_async_copy(call);
  if (is_one_of(name, {"fract", "sincos", "modf", "frexp", "remquo", "lgamma_r"})) {
    const auto access = element_at(call, call.children.size() - 1, false, true);
    return access ? std::optional(Accesses{*access}) : std::nullopt;
  }
  if (take_prefix(name, "vload")) return of_vector_function(call, name, false);
  if (take_prefix(name, "vstore")) return of_vector_function(call, name, true);
  return std::nullopt;
}

}  // namespace clfit::frontend
