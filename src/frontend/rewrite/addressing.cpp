#include "frontend/rewrite/addressing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace clfit::frontend::rewriting {
namespace {

using Layout = ArrayLayout::Kind;

// Virtual bases lie above all memory, and below the bits in which Intel's GPUs keep a pointer's address
// space.
constexpr std::uint64_t first_virtual_base = 1ULL << 57U;
constexpr std::uint64_t virtual_spacing_bytes = 1ULL << 48U;
constexpr std::size_t most_virtual_bases = 1536;

std::string locating_function(std::string_view space, std::string_view name, std::string_view body) {
  return fmt::format(
      "@INLINE {0} char* @locate_{1}(__private @State* @state, const volatile {0} void* pointer, ulong size, "
      "uint site, "
      "bool is_guarded, bool writes) {{\n{2}}}\n",
      space, name, body);
}

std::string first_failure_in(State& state) {
  return state.member("@Failure", "first_failure", "(@Failure){0}");
}

}  // namespace

bool is_guarded(const KernelSites& sites, const Variant& variant, std::size_t site) {
  const std::vector<std::size_t>& parameters = sites.sites[site].parameters;
  return (site < variant.guarded_sites.size() && variant.guarded_sites[site]) ||
         std::any_of(parameters.begin(), parameters.end(), [&](std::size_t parameter) {
           return variant.layouts.at(parameter).kind == Layout::paged;
         });
}

bool can_have_virtual_base(const KernelSites& sites, std::size_t parameter, unsigned address_bits) {
  return address_bits == 64 && parameter < most_virtual_bases && !sites.needs_whole_array[parameter];
}

std::string status_in(State& state) {
  return fmt::format("(__global @Status*){}",
                     state.buffer({.kind = AddedBuffer::Kind::status}, "__global unsigned long*"));
}

std::string is_stopped_in(State& state) { return state.member("bool", "is_stopped", "false"); }

Addressing::Addressing(const KernelSites& sites, const Variant& variant, unsigned address_bits,
                       OnFailure on_failure, State& state, WorkItems& work_items)
    : sites_(sites),
      variant_(variant),
      on_failure_(on_failure),
      state_(state),
      work_items_(work_items),
      is_wrapped_(sites.sites.size()),
      is_virtual_(sites.kernel->parameters.size()),
      has_site_(is_virtual_),
      has_guard_(is_virtual_) {
  // A virtual base wraps all sites of its array, and a shared one among those needs more virtual bases.
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (std::size_t index = 0; index < sites.sites.size(); ++index) {
      const AccessSite& site = sites.sites[index];
      const bool has_guard = is_guarded(sites, variant, index);
      bool is_wrapped = has_guard || (site.writes && on_failure == OnFailure::stops_late);
      for (const std::size_t parameter : site.parameters) {
        is_wrapped =
            is_wrapped || is_virtual_[parameter] || variant.layouts.at(parameter).kind == Layout::packed;
        has_site_[parameter] = true;
        has_guard_[parameter] = has_guard_[parameter] || has_guard;
      }
      if (!is_wrapped || is_wrapped_[index]) continue;
      is_wrapped_[index] = has_changed = true;
      for (const std::size_t parameter : site.parameters) {
        if (is_shared(site)) is_virtual_[parameter] = can_have_virtual_base(sites, parameter, address_bits);
      }
    }
  }
}

bool Addressing::may_reach_pages(std::size_t site) const {
  const std::vector<std::size_t>& parameters = sites_.sites[site].parameters;
  return std::any_of(parameters.begin(), parameters.end(), [&](std::size_t parameter) {
    return variant_.layouts[parameter].kind == Layout::paged;
  });
}

std::string_view Addressing::space_of_array(std::size_t parameter) const {
  return sites_.kernel->parameters[parameter]->type->space == AddressSpace::constant ? "__constant"
                                                                                     : "__global";
}

std::string_view Addressing::space_of(std::size_t index) const {
  const AccessSite& site = sites_.sites[index];
  const auto space =
      site.object != nullptr ? site.object->space : site.node->children[site.argument]->type->space;
  return !space && site.may_reach_others ? "" : space_of_array(site.parameters[0]);
}

std::string Addressing::locate(std::size_t index, std::string_view pointer, std::uint64_t size_bytes,
                               bool writes) {
  const AccessSite& site = sites_.sites[index];
  located_parameters_.insert(site.parameters.begin(), site.parameters.end());
  const std::string_view space = space_of(index);
  const std::string name = fmt::format("{}{}", fmt::join(site.parameters, "_"),
                                       space.empty()           ? "_generic"
                                       : site.may_reach_others ? "_other"
                                                               : "");
  if (is_shared(site)) shared_functions_.try_emplace(name, index);
  return fmt::format("@locate_{}(@state, (const volatile {} void*)({}), {}, {}, {}, {})", name, space,
                     pointer, size_bytes, index, is_guarded(sites_, variant_, index), writes);
}

bool Addressing::is_moved(std::size_t parameter) const {
  return has_site_[parameter] &&
         (is_virtual_[parameter] || variant_.layouts[parameter].kind == Layout::shifted);
}

std::string Addressing::given(std::size_t parameter) const {
  const tree::Variable& variable = *sites_.kernel->parameters[parameter];
  return variable.is_const && is_moved(parameter) ? fmt::format("@given_{}", parameter) : variable.name;
}

std::string Addressing::base(std::size_t parameter) {
  if (is_virtual_[parameter])
    return fmt::format("{:#x}UL", first_virtual_base + parameter * virtual_spacing_bytes);
  return fmt::format("((size_t){} - {})", buffer(parameter, 0), start_bytes(parameter));
}

std::string Addressing::buffer(std::size_t parameter, std::size_t index) {
  const std::string type = fmt::format("{} char*", space_of_array(parameter));
  if (index > 0) return state_.buffer({AddedBuffer::Kind::data, parameter, index}, type);
  return state_.member(type, fmt::format("data_{}_0", parameter),
                       fmt::format("({}){}", type, given(parameter)));
}

std::string Addressing::start_bytes(std::size_t parameter) {
  return variant_.layouts[parameter].kind == Layout::shifted
             ? state_.word({Word::Kind::start_bytes, parameter})
             : "0";
}

/// How much of a whole or shifted array its buffer holds.
std::string Addressing::held_bytes(std::size_t parameter) {
  return state_.member("ulong", fmt::format("held_bytes_{}", parameter),
                       fmt::format("@held_bytes({}, {}, {})", start_bytes(parameter),
                                   state_.argument({Word::Kind::row_bytes, parameter}),
                                   state_.word({Word::Kind::array_bytes, parameter})));
}

std::string Addressing::page_table(std::size_t parameter) {
  return state_.buffer({AddedBuffer::Kind::page_table, parameter}, "__global unsigned int*");
}

std::string Addressing::scratch(std::size_t parameter) {
  if (space_of_array(parameter) == "__global")
    return fmt::format("(__global char*){} + {}", status_in(state_), scratch_offset_bytes);
  needs_constant_scratch_ = true;
  return "(__constant char*)@constant_scratch";
}

/// The statement that tells the host of the access with `site`, `offset` and `size`.
std::string Addressing::record_failure(std::size_t parameter) {
  const bool is_paged = variant_.layouts[parameter].kind == Layout::paged;
  return fmt::format("@record_failure({}, {}, {}, site, {}, offset, size, {}, {}, {}, {});",
                     status_in(state_), is_paged ? page_table(parameter) : "0",
                     is_paged ? state_.word({Word::Kind::page_shift, parameter}) : "0", parameter,
                     state_.word({Word::Kind::array_bytes, parameter}), work_items_.global_id(0),
                     work_items_.global_id(1), work_items_.global_id(2));
}

/// The statements that follow a search: they return its address, or deal with its failure.
std::string Addressing::return_address(std::size_t parameter) {
  if (on_failure_ == OnFailure::stops_late) {
    std::string text = "  const bool fails = is_guarded & !is_found;\n";
    if (has_guard_[parameter]) {
      text += fmt::format("  @note_access(&{}, fails, site, {}, offset, size);\n  {} |= fails;\n",
                          first_failure_in(state_), parameter, is_stopped_in(state_));
    }
    return text + fmt::format(
                      "  {} char* const scratch = {};\n  return (writes ? {} : fails) ? scratch : address;\n",
                      space_of_array(parameter), scratch(parameter), is_stopped_in(state_));
  }
  if (!has_guard_[parameter]) return "  return address;\n";
  const bool stops = on_failure_ == OnFailure::stops;
  std::string text =
      fmt::format("  if (is_guarded && @UNLIKELY(!is_found)) {{ {} {} = true; return {}; }}\n",
                  record_failure(parameter), is_stopped_in(state_), stops ? "0" : scratch(parameter));
  // No stopped work-item reaches such a guard. Saying so lets compilers drop the test that follows it.
  if (stops) text += fmt::format("  if (is_guarded) {} = false;\n", is_stopped_in(state_));
  return text + "  return address;\n";
}

std::string Addressing::record_first_failure() {
  std::string records;
  for (const std::size_t parameter : located_parameters_) {
    if (has_guard_[parameter])
      records += fmt::format("  if (parameter == {}) {}\n", parameter, record_failure(parameter));
  }
  return fmt::format(
      "@INLINE void @record_first_failure(__private @State* @state) {{\n"
      "  if (!@UNLIKELY({0}.has_failed)) return;\n"
      "  const uint site = {0}.site, parameter = {0}.parameter;\n"
      "  const ulong offset = {0}.offset_bytes, size = {0}.size_bytes;\n{1}}}\n",
      first_failure_in(state_), records);
}

std::string Addressing::search_run(std::size_t parameter) {
  return fmt::format(
      "  const ulong rest = offset - {0};\n  const bool is_found = {1};\n  {2} char* const address = {3};\n",
      start_bytes(parameter),
      has_guard_[parameter] ? fmt::format("@is_within(rest, size, {})", held_bytes(parameter)) : "true",
      space_of_array(parameter),
      is_virtual_[parameter] ? buffer(parameter, 0) + " + rest"
                             : fmt::format("({} char*)pointer", space_of_array(parameter)));
}

/// The first buffer that holds the bytes wins. If none does, the address is in the last.
///
/// The search keeps as few words alive as it can. A compiler that runs short of registers computes the
/// kernel's own products again where they are used, and may then fuse them with other sums.
std::string Addressing::search_packed(std::size_t parameter) {
  using enum Word::Kind;
  const ArrayLayout& layout = variant_.layouts[parameter];
  std::string text = fmt::format(
      "  ulong rest, position, row, plane;\n  bool is_found = false;\n  {} char *address = 0, *here;\n",
      space_of_array(parameter));
  for (std::size_t index = 0; index < layout.buffer_count; ++index) {
    const auto word = [&](Word::Kind kind) { return state_.word({kind, parameter, index}); };
    const bool is_last = index + 1 == layout.buffer_count;
    const bool is_tested = !is_last || has_guard_[parameter];
    text += fmt::format("  {}{{\n  position = rest = offset - {};\n",
                        variant_.avoids_branches ? "" : "if (!is_found) ", word(Word::Kind::start_bytes));
    std::string holds;
    const auto leave_out_gaps = [&](std::string_view level, Word::Kind reciprocal, Word::Kind gap) {
      text += fmt::format("  {0} = mul_hi(rest, {1});\n  position -= {0} * {2};\n", level, word(reciprocal),
                          word(gap));
    };
    if (layout.gap_levels == 2) {
      leave_out_gaps("plane", plane_pitch_reciprocal, plane_gap_bytes);
      text += fmt::format("  rest -= plane * {};\n", word(plane_pitch_bytes));
      if (is_tested) holds += fmt::format("(plane < {}) & ", word(planes));
    }
    if (layout.gap_levels >= 1) leave_out_gaps("row", row_pitch_reciprocal, row_gap_bytes);
    if (layout.gap_levels >= 1 && is_tested) {
      text += fmt::format("  rest -= row * {};\n", word(row_pitch_bytes));
      holds += fmt::format("(row < {}) & ", word(rows));
    }
    text += fmt::format("  here = {} + position;\n  address = is_found ? address : here;\n",
                        buffer(parameter, index));
    if (is_tested)
      text += fmt::format("  is_found |= {}@is_within(rest, size, {});\n", holds, word(row_bytes));
    text += "  }\n";
  }
  if (has_guard_[parameter])
    text +=
        fmt::format("  is_found &= @is_within(offset, size, {});\n", state_.word({array_bytes, parameter}));
  return text;
}

std::string Addressing::search_pages(std::size_t parameter) {
  const std::string page_shift = state_.word({Word::Kind::page_shift, parameter});
  std::string text = fmt::format(
      "  ulong frame = @find_page({0}, {1}, offset, size, {2}, writes);\n"
      "  const bool is_found = frame-- != 0;\n  {3} char *data = {4}, *here;\n",
      page_table(parameter), page_shift, state_.word({Word::Kind::array_bytes, parameter}),
      space_of_array(parameter), buffer(parameter, 0));
  if (const std::size_t count = variant_.layouts[parameter].buffer_count; count > 1) {
    const std::string frame_shift = state_.word({Word::Kind::frame_shift, parameter});
    for (std::size_t index = 1; index < count; ++index) {
      text += fmt::format("  here = {};\n  data = frame >> {} == {} ? here : data;\n",
                          buffer(parameter, index), frame_shift, index);
    }
    text += fmt::format("  frame &= (1UL << {}) - 1;\n", frame_shift);
  }
  return text +
         fmt::format("  {0} char* const address = data + ((frame << {1}) + @offset_in_page(offset, {1}));\n",
                     space_of_array(parameter), page_shift);
}

/// An array without a virtual base is known by the run that its buffer holds, as any correct access is in
/// that.
std::string Addressing::choose_array(const AccessSite& site) {
  const auto call = [&](std::size_t parameter) {
    return fmt::format(
        "return @locate_{}(@state, (const volatile {} void*)pointer, size, site, is_guarded, writes);\n",
        parameter, space_of_array(parameter));
  };
  std::vector<std::size_t> order = site.parameters;
  std::stable_partition(order.begin(), order.end(),
                        [&](std::size_t parameter) { return is_virtual_[parameter]; });
  std::string text;
  for (const std::size_t parameter : order) {
    if (parameter == order.back() && !site.may_reach_others) return text + "  " + call(parameter);
    text += is_virtual_[parameter]
                ? fmt::format("  if ((size_t)pointer - {} + {:#x}UL < {:#x}UL) ", base(parameter),
                              virtual_spacing_bytes / 2, virtual_spacing_bytes)
                : fmt::format("  if ((size_t)pointer - (size_t){} < {}) ", buffer(parameter, 0),
                              held_bytes(parameter));
    text += call(parameter);
  }
  return text;
}

std::string Addressing::functions() {
  std::string text;
  for (const std::size_t parameter : located_parameters_) {
    const Layout kind = variant_.layouts[parameter].kind;
    std::string body =
        fmt::format("  const ulong offset = (size_t)((size_t)pointer - {});\n", base(parameter));
    body += kind == Layout::paged    ? search_pages(parameter)
            : kind == Layout::packed ? search_packed(parameter)
                                     : search_run(parameter);
    text += locating_function(space_of_array(parameter), std::to_string(parameter),
                              body + return_address(parameter));
  }
  for (const auto& [name, index] : shared_functions_) {
    std::string body = choose_array(sites_.sites[index]);
    if (sites_.sites[index].may_reach_others)
      body += fmt::format("  return ({} char*)pointer;\n", space_of(index));
    text += locating_function(space_of(index), name, body);
  }
  if (on_failure_ == OnFailure::stops_late) text += record_first_failure();
  if (!needs_constant_scratch_) return text;
  std::uint64_t size_bytes = 0;
  for (std::size_t index = 0; index < sites_.sites.size(); ++index) {
    if (space_of(index) == "__constant") size_bytes = std::max(size_bytes, sites_.sites[index].size_bytes);
  }
  return fmt::format("__constant char @constant_scratch[{}] __attribute__((aligned(128))) = {{0}};\n",
                     size_bytes) +
         text;
}

std::string Addressing::move_parameters(Edits& edits) {
  std::string text;
  for (std::size_t parameter = 0; parameter < is_virtual_.size(); ++parameter) {
    if (!is_moved(parameter)) continue;
    const tree::Variable& variable = *sites_.kernel->parameters[parameter];
    const std::string pointer = given(parameter);
    const std::string_view space = space_of_array(parameter);
    if (variable.is_const) {
      edits.replace(variable.name_span, pointer);
      text += fmt::format(" __typeof__({})", pointer);
    }
    text += fmt::format(" {} = ", variable.name);
    if (is_virtual_[parameter]) {
      // A null pointer stays null, unless it only stands for a buffer that holds nothing.
      const bool is_whole = variant_.layouts[parameter].kind == Layout::whole;
      text +=
          fmt::format("({} void*)({}{});", space, is_whole ? '!' + pointer + " ? 0 : " : "", base(parameter));
      continue;
    }
    const std::string start = state_.argument({Word::Kind::start_bytes, parameter});
    // Compilers for Vulkan turn a detour through char* into invalid code if the kernel has atomics.
    text += variable.type->element->size_bytes != 0
                ? fmt::format("{0} - {1} / sizeof *{0};", pointer, start)
                : fmt::format("({0} void*)(({0} char*){1} - {2});", space, pointer, start);
  }
  return text;
}

}  // namespace clfit::frontend::rewriting
