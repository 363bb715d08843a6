#include "accel/source/unit_source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "frontend/access/walk.hpp"
#include "frontend/builtins.hpp"
#include "frontend/clang/client.hpp"
#include "frontend/facts/find_facts.hpp"
#include "io/file/claims.hpp"
#include "io/file/input.hpp"

namespace clfit::accel {
namespace {

namespace value = firmware::value;

[[noreturn]] void refuse_source(const UnitSource& source, std::string_view cause) {
  refuse(FindingId::source_mismatch, fmt::format("kernel \"{}\" {}.", source.kernel.name, cause),
         "give the source and the macros that the table was made from, or make the table again.",
         source.facts.where);
}

[[noreturn]] void refuse_to_run(const UnitSource& source, std::string_view cause, std::string where) {
  refuse(FindingId::no_simulated_unit,
         fmt::format("kernel \"{}\" {}, so it cannot run from source.", source.kernel.name, cause),
         "give a source that does all its work in standard OpenCL C, or only its Verilog, with --rtl.",
         std::move(where));
}

void require_same_parameters(const UnitSource& source) {
  const std::vector<TableArgument>& arguments = source.kernel.arguments;
  if (source.facts.parameters.size() != arguments.size()) {
    refuse_source(source,
                  fmt::format("has {} in the source, and {} in the table",
                              counted(source.facts.parameters.size(), "parameter"), arguments.size()));
  }
  for (std::size_t index = 0; const Parameter& parameter : source.facts.parameters) {
    const TableArgument& argument = arguments[index++];
    if (argument.is_buffer()
            ? parameter.kind == ParameterKind::pointer && parameter.space != AddressSpace::local
            : parameter.kind == ParameterKind::value && parameter.type.size_bytes == argument.scalar_bytes)
      continue;
    refuse_source(source, fmt::format(R"(has a parameter "{}" that is not the table's "{} {}")",
                                      parameter.name, argument.type, argument.name));
  }
}

bool uses_ids(const KernelFacts& facts) {
  return !std::ranges::all_of(facts.id_calls, &std::string::empty) || facts.adapts_to_dimensions ||
         !facts.group_dependence.empty();
}

/// A unit without a register for an id or an offset takes it for 0. There is no such default for a size.
void require_size_registers(const UnitSource& source, bool asks_for_dimensions) {
  const auto has = [&](std::size_t index) { return source.kernel.range_registers.at(index) != 0; };
  const auto require = [&](bool is_known, std::size_t index) {
    if (!is_known)
      refuse_source(source,
                    fmt::format("needs {}, for which the table has no register", range_value_name(index)));
  };
  const KernelFacts& facts = source.facts;
  require(!asks_for_dimensions || has(value::work_dim), value::work_dim);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::string& size_call = facts.size_calls.at(axis);
    const bool is_used = !facts.id_calls.at(axis).empty() || !size_call.empty();
    const bool needs_size =
        source.kernel.whole_range && uses_ids(facts)
            ? is_used
            : size_call.starts_with("get_global_size") || size_call.starts_with("get_num_groups");
    const bool has_size = has(value::global_size + axis) || has(value::num_groups + axis);
    const bool has_any_size = has_size || has(value::global_size + 1) || has(value::num_groups + 1) ||
                              has(value::global_size + 2) || has(value::num_groups + 2);
    require(has_size || !needs_size, value::global_size + axis);
    if (axis == 0) require(has_any_size || !facts.needs_global_size, value::global_size);
    require(!is_used || source.kernel.whole_range || source.kernel.required_local_size.at(axis) != 0 ||
                has(value::local_size + axis),
            value::local_size + axis);
  }
}

UnitSource described_source(const TableKernel& kernel, const std::string& path, const tree::Unit& unit,
                            const tree::Function& function) {
  const frontend::KernelSites sites = frontend::find_sites(unit, function);
  UnitSource source{.kernel = kernel,
                    .path = path,
                    .facts = frontend::find_facts(sites),
                    .stored_values = find_stored_values(sites)};
  bool asks_for_dimensions = false;
  for (const tree::Function* reached : sites.functions) {
    for (const tree::Node* node : frontend::post_order(*reached->body)) {
      const bool is_built_in = frontend::is_builtin_call(*node);
      const auto builtin = is_built_in ? frontend::classify_builtin(node->name) : frontend::Builtin::unknown;
      const bool uses_stream =
          node->name.find("_channel_") != std::string::npos || node->name.find("_pipe") != std::string::npos;
      if (is_built_in && (node->value == 1 || uses_stream))
        refuse_to_run(source, fmt::format("calls {}, which its source does not define", node->name),
                      unit.where(node->location));
      asks_for_dimensions |= builtin == frontend::Builtin::work_dim;
    }
  }
  require_same_parameters(source);
  if (function.body->children.empty()) refuse_to_run(source, "is only a signature", source.facts.where);
  if (unit.text.find("__ap_int(") != std::string::npos)
    refuse_to_run(source, "is in a file with integers of arbitrary width", source.facts.where);
  if (const auto& own_size = source.facts.required_local_size) {
    if (kernel.required_local_size[0] != 0 && !std::ranges::equal(kernel.required_local_size, *own_size)) {
      refuse_source(source,
                    fmt::format("requires groups of {} in the source, and of {} in the table",
                                fmt::join(*own_size, " x "), fmt::join(kernel.required_local_size, " x ")));
    }
    std::ranges::copy(*own_size, source.kernel.required_local_size.begin());
  }
  require_size_registers(source, asks_for_dimensions);
  return source;
}

}  // namespace

Start UnitSource::start_in(const std::function<std::uint32_t(std::uint64_t)>& word_at,
                           std::uint64_t data_address) const {
  const auto register_or = [&](std::size_t index, std::uint64_t otherwise) -> std::uint64_t {
    return kernel.range_registers.at(index) != 0 ? word_at(kernel.range_registers.at(index)) : otherwise;
  };
  Start start;
  StartRange& range = start.range;
  range.dimensions = register_or(value::work_dim, 3);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint64_t local = std::max<std::uint64_t>(
        1, register_or(value::local_size + axis, kernel.required_local_size.at(axis)));
    const std::uint64_t offset = register_or(value::global_offset + axis, 0);
    const std::uint64_t group =
        register_or(value::group_id + axis, (register_or(value::global_id + axis, offset) - offset) / local);
    const std::uint64_t global =
        register_or(value::global_size + axis, local * register_or(value::num_groups + axis, group + 1));
    range.local_size.at(axis) = local;
    range.global_size.at(axis) = global;
    range.global_offset.at(axis) = offset;
    range.first_group.at(axis) = group;
    range.first_item.at(axis) = register_or(value::global_id + axis, offset + group * local);
    // A source without ids loops over the whole range by itself.
    if (kernel.whole_range && uses_ids(facts)) range.group_count.at(axis) = global / local;
    if (kernel.whole_range && !uses_ids(facts) && !facts.required_local_size) range.local_size.at(axis) = 1;
  }

  for (const TableArgument& argument : kernel.arguments) {
    std::vector<std::uint32_t> words(std::max<std::uint64_t>(2, (argument.scalar_bytes + 3) / 4));
    for (std::size_t index = 0; index < words.size() && 32 * index < argument.register_bits; ++index)
      words[index] = word_at(argument.register_offset + 4 * index);
    std::optional<std::uint64_t>& offset = start.buffer_offsets.emplace_back();
    if (argument.is_buffer()) {
      const std::uint64_t address = firmware::join_words(words[0], words[1]);
      offset = address != 0 ? address - data_address : UINT64_MAX;
      words = {firmware::low_word(*offset), firmware::high_word(*offset)};
    }
    const auto bytes = std::as_bytes(std::span(words)).first(offset ? sizeof *offset : argument.scalar_bytes);
    start.arguments.insert(start.arguments.end(), bytes.begin(), bytes.end());
  }
  return start;
}

std::string UnitSource::group_name(const StartRange& range) const {
  if (kernel.whole_range) return fmt::format("the whole range of kernel \"{}\"", kernel.name);
  return fmt::format("group ({}) of kernel \"{}\"", fmt::join(range.first_group, ", "), kernel.name);
}

std::vector<std::optional<UnitSource>> read_unit_sources(const SourceFiles& files,
                                                         const HostUnitTable& table) {
  std::vector<std::optional<UnitSource>> sources(table.kernels.size());
  for (const std::string& path : files.paths) {
    const auto unit =
        frontend::parse_with_clang(io::read_file(path), {.file_name = path,
                                                         .defines = files.defines,
                                                         .include_folders = files.include_folders,
                                                         .is_of_binary = true});
    for (const std::string& name : unit->file_names) protect_input(name);
    if (!unit->parse_error.empty()) {
      refuse(FindingId::build_error, fmt::format("{} cannot run as a unit: {}.", path, unit->parse_error),
             "correct it, or give the macros and include folders that it needs with -D and -I.");
    }
    std::vector<std::string> names;
    bool is_used = false;
    for (std::size_t index = 0; index < sources.size(); ++index) {
      const TableKernel& kernel = table.kernels[index];
      names.push_back(kernel.name);
      const auto function = std::ranges::find(unit->functions, kernel.name, &tree::Function::name);
      if (function == unit->functions.end() || !function->is_kernel) continue;
      if (sources[index]) {
        refuse(FindingId::usage,
               fmt::format("kernel \"{}\" is in both {} and {}.", kernel.name, sources[index]->path, path),
               "give only one of them with --source.");
      }
      sources[index] = described_source(kernel, path, *unit, *function);
      is_used = true;
    }
    if (!is_used) {
      refuse(FindingId::kernel_not_found,
             fmt::format("{} has none of the table's kernels: {}.", path, fmt::join(names, ", ")),
             "give the source that the table was made from.");
    }
  }
  return sources;
}

}  // namespace clfit::accel
