#include "launch/kernel_state.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <sstream>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/host/disk_cache.hpp"
#include "base/text.hpp"
#include "exec/engine_state.hpp"
#include "exec/first_device.hpp"
#include "frontend/as_written.hpp"
#include "frontend/clang/client.hpp"
#include "frontend/facts/find_facts.hpp"
#include "frontend/layout_probe.hpp"
#include "io/file/claims.hpp"
#include "launch/binary/source.hpp"
#include "rules/arguments.hpp"

namespace clfit::detail {
namespace {

std::vector<std::uint64_t> run_probe(DeviceState& engine, const std::string& flags,
                                     const frontend::Probe& probe) {
  const device::KernelHandle kernel =
      device::make_kernel(engine.programs.from_source(probe.text, flags), frontend::Probe::kernel_name);
  return device::run_probe(engine.device.context(), engine.device.kernel_queue(), kernel, probe.word_count,
                           device::outcome_of);
}

std::string chosen_name(const std::vector<std::string>& names, const std::string& wanted,
                        const std::string& program) {
  if (wanted.empty() && names.size() == 1) return names.front();
  if (std::find(names.begin(), names.end(), wanted) != names.end()) return wanted;
  if (names.empty())
    refuse(FindingId::kernel_not_found, program + " defines no kernel.",
           "declare the function as kernel void name(...).");
  refuse(FindingId::kernel_not_found,
         wanted.empty() ? fmt::format("{} has {} kernels, and none was named.", program, names.size())
                        : fmt::format("{} has no kernel \"{}\".", program, wanted),
         Fix("set {} to one of: ", {{Option::kernel_name}}) + fmt::format("{}.", fmt::join(names, ", ")));
}

/// If the runtime will not tell, this throws with `must_answer`, and otherwise returns no names.
std::vector<std::string> kernel_names(const device::ProgramHandle& program, bool must_answer) {
  device::Info info = device::info_of(program());
  if (must_answer) {
    info.ask = [ask = info.ask](auto... arguments) {
      device::check(ask(arguments...), "list the program's kernels");
      return CL_SUCCESS;
    };
  }
  std::istringstream list(info.text(CL_PROGRAM_KERNEL_NAMES));
  std::vector<std::string> names;
  for (std::string name; std::getline(list, name, ';');) names.emplace_back(trimmed(name));
  return names;
}

/// Returns what the runtime tells of a kernel that has no source. Without argument information, the
/// parameters are unnamed and of kind `other`.
KernelFacts binary_facts(const device::KernelHandle& kernel, const std::string& name, cl_device_id device) {
  KernelFacts facts{.name = name, .adapts_to_dimensions = true};
  const auto count =
      device::info_of(kernel()).require<cl_uint>(CL_KERNEL_NUM_ARGS, "count a kernel's parameters");
  for (cl_uint index = 0; index < count; ++index) {
    std::optional<Parameter> parameter = device::query_parameter(kernel(), index);
    if (!parameter) break;
    facts.parameters.push_back(std::move(*parameter));
  }
  const device::Info group = device::work_group_info_of(kernel(), device);
  const auto required = group.get<std::array<std::size_t, 3>>(CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  if (required[0] > 0) facts.required_local_size = required;
  const auto local_bytes = group.get<cl_ulong>(CL_KERNEL_LOCAL_MEM_SIZE);
  // Some drivers count a few bytes of their own.
  if (local_bytes > 4) facts.declared_local_bytes = local_bytes;
  if (std::ranges::count(facts.parameters, AddressSpace::local, &Parameter::space) > 0 ||
      facts.declared_local_bytes > 0)
    facts.group_dependence.emplace_back("uses local memory");
  return facts;
}

/// Whether `binary` is one of Xilinx's, and says that the kernel was written in C, C++ or RTL. Such a kernel
/// has no work-item ids.
bool is_xclbin_task(std::string_view binary, const std::string& name) {
  if (!binary.starts_with("xclbin2")) return false;
  // The metadata section is plain XML, in which the tools write a kernel's name first.
  const std::size_t begin = binary.find("<kernel name=\"" + name + '"');
  if (begin == std::string_view::npos) return false;
  const std::string_view tag = binary.substr(begin, binary.find('>', begin) - begin);
  return tag.find(" language=\"") != std::string_view::npos &&
         tag.find(" language=\"clc\"") == std::string_view::npos;
}

unsigned address_bits_of(const Engine& engine) { return engine.device().limits.address_bits == 32 ? 32 : 64; }

/// Sets the state's options and unit, and returns how the text was read.
frontend::Options read_source(KernelState& state, std::string_view text, const std::string& file_name,
                              const KernelOptions& options) {
  DeviceState& shared = device_state(state.engine);
  const DeviceInfo& info = shared.device.info;
  frontend::Options reading{file_name, options.defines, options.include_folders};
  state.options = options;
  state.compiler_flags = frontend::take_preprocessor_flags(options.compiler_flags, reading);
  reading.address_bits = address_bits_of(state.engine);
  reading.compiler_flags = state.compiler_flags;
  reading.cache_folder = DiskCache::default_folder();
  reading.keeps_signatures = reading.is_of_binary = state.is_binary;
  const device::Info device = device::info_of(shared.device.id);
  if (state.is_binary && ((info.type != DeviceType::cpu && info.type != DeviceType::gpu) ||
                          device.get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE)) {
    reading.device_macros = launch::offline_macros(info, device.text(CL_DEVICE_EXTENSIONS));
  } else {
    // The flags of an offline compiler may mean nothing to the driver's.
    const std::string flags = state.is_binary ? "" : state.compiler_flags;
    reading.device_macros =
        frontend::device_macros_by_probe(std::bind_front(run_probe, std::ref(shared), flags));
    reading.device_identity = shared.programs.setting_of(flags).value_or("");
  }
  state.unit = frontend::parse_with_clang(text, reading);
  for (const std::string& included : state.unit->file_names) protect_input(included);
  return reading;
}

/// Fills in what only the built kernel can tell. A binary's source calls the kernel `name_in_source`.
void inspect(KernelState& state, const std::string& name, const std::string& name_in_source = {}) {
  const device::Device& opened = device_state(state.engine).device;
  const device::KernelHandle built = device::make_kernel(state.program, name);
  if (!state.analysis) state.facts = binary_facts(built, name, opened.id);
  if (state.is_binary && state.unit)
    launch::adopt_source(state, name_in_source, address_bits_of(state.engine));
  for (std::size_t index = 0; index < state.facts.parameters.size(); ++index) {
    std::string& parameter_name = state.facts.parameters[index].name;
    if (parameter_name.empty()) parameter_name = fmt::format("arg{}", index);
    state.descriptions.push_back(rules::describe_parameter(state.facts, index));
    if (state.facts.parameters[index].kind != ParameterKind::image) continue;
    refuse(FindingId::arg_type_mismatch,
           rules::describe_parameter(state.facts, index) + " is an image, and clfit passes only arrays.",
           "declare it as a global pointer, and index that.");
  }
  const auto kernel_items =
      device::work_group_info_of(built(), opened.id).get<std::size_t>(CL_KERNEL_WORK_GROUP_SIZE);
  state.promised_group_items = kernel_items;
  const bool is_credible = kernel_items > 0 && !opened.quirks.understates_group_size;
  state.max_group_items =
      std::min(opened.info.limits.max_work_group_items, is_credible ? kernel_items : unlimited);
  const bool has_groups_of_one =
      state.max_group_items == 1 || state.facts.required_local_size == std::array<std::size_t, 3>{1, 1, 1};
  if (state.can_be_rewritten() || opened.info.type != DeviceType::accelerator || !has_groups_of_one) return;
  state.is_task = !state.analysis ? Seen::maybe : launch::asks_for_ids(state.facts) ? Seen::no : Seen::yes;
}

std::shared_ptr<KernelState> built_from_source(const Engine& engine, std::string_view text,
                                               const std::string& file_name, const std::string& name,
                                               const KernelOptions& options) {
  auto state = device::make_runtime_owner<KernelState>(engine);
  const frontend::Options reading = read_source(*state, text, file_name, options);
  state->program = device_state(engine).programs.from_source(
      frontend::text_as_written(text, reading, *state->unit), state->compiler_flags);

  const std::string chosen = chosen_name(kernel_names(state->program, true), name, file_name);
  const auto kernel = std::ranges::find_if(state->unit->functions, [&](const tree::Function& function) {
    return function.is_kernel && function.name == chosen;
  });
  if (kernel != state->unit->functions.end()) {
    state->analysis = std::make_shared<launch::KernelAnalysis>(state->unit, *kernel, reading.address_bits);
    state->facts = frontend::find_facts(state->analysis->sites);
  }
  inspect(*state, chosen);
  return state;
}

std::shared_ptr<KernelState> binary_state(const Engine& engine, const std::optional<KernelSource>& source) {
  auto state = device::make_runtime_owner<KernelState>(engine);
  state->is_binary = true;
  if (!source) return state;
  // No text has so many zero bytes in a row, not even UTF-32.
  if (source->text.find(std::string(4, '\0')) != std::string::npos) {
    refuse(FindingId::build_error, source->path.string() + " is not OpenCL C source: it holds binary data.",
           {"give {} the file that the binary was compiled from.", {{Option::source}}});
  }
  read_source(*state, source->text, source->path.string(), source->options);
  return state;
}

/// Returns an empty string unless there is a source with exactly one kernel.
std::string only_kernel_in_source(const KernelState& state) {
  const std::vector<std::string> names =
      state.unit ? launch::kernel_names_in(*state.unit) : std::vector<std::string>();
  return names.size() == 1 ? names.front() : "";
}

}  // namespace

std::shared_ptr<KernelState> KernelState::make_on(const Engine& engine,
                                                  const std::shared_ptr<const Recipe>& recipe) {
  const std::lock_guard lock(device_state(engine).mutex);
  std::shared_ptr<KernelState> state =
      exec::within_timeout(engine, "build the kernel", [=] { return (*recipe)(engine); });
  state->on_peers_.resize(engine_state(engine).peers.size());
  if (!state->on_peers_.empty()) state->recipe_ = recipe;
  return state;
}

std::shared_ptr<KernelState> KernelState::make(const Engine& engine, Recipe recipe) {
  const auto shared = std::make_shared<const Recipe>(std::move(recipe));
  return exec::on_first_able_device(engine, [&](const Engine& able) { return make_on(able, shared); });
}

std::shared_ptr<KernelState> KernelState::on_engine(const Engine& other) {
  return &engine_state(other) == &engine_state(engine) ? shared_from_this() : make_on(other, recipe_);
}

std::shared_ptr<KernelState> KernelState::from_source(const Engine& engine, std::string_view text,
                                                      const std::string& file_name, const std::string& name,
                                                      const KernelOptions& options) {
  return make(engine, [=, text = std::string(text)](const Engine& device) {
    return built_from_source(device, text, file_name, name, options);
  });
}

std::shared_ptr<KernelState> KernelState::from_binary(const Engine& engine, std::string_view binary,
                                                      const std::string& name,
                                                      const std::optional<KernelSource>& source,
                                                      bool is_same_on_ranks) {
  return make(engine, [=, binary = std::string(binary)](const Engine& device) {
    const std::shared_ptr<KernelState> state = binary_state(device, source);
    state->program = device_state(device).programs.from_binary(binary);
    state->binary_hash = hash_of_text(binary);
    state->is_same_on_ranks = is_same_on_ranks;
    // Not every FPGA runtime lists a binary's kernels.
    const std::vector<std::string> names = kernel_names(state->program, false);
    const std::string wanted = name.empty() && names.size() != 1 ? only_kernel_in_source(*state) : name;
    const std::string chosen =
        names.empty() && !wanted.empty() ? wanted : chosen_name(names, wanted, "the binary");
    inspect(*state, chosen, chosen);
    if (is_xclbin_task(binary, chosen)) state->is_task = Seen::yes;
    return state;
  });
}

std::shared_ptr<KernelState> KernelState::built_in(const Engine& engine, const std::string& name,
                                                   const std::optional<KernelSource>& source) {
  return make(engine, [=](const Engine& device) {
    const std::shared_ptr<KernelState> state = binary_state(device, source);
    state->program = device_state(device).programs.from_built_in(name);
    // No function can have a name such as pocl.add.i32.
    const std::string only = name.find('.') != std::string::npos ? only_kernel_in_source(*state) : "";
    inspect(*state, name, only.empty() ? name : only);
    return state;
  });
}

std::shared_ptr<KernelState> KernelState::on_device(const Engine& device) {
  std::shared_ptr<KernelState>& known = on_peers_.at(engine_state(device).device_index - 1);
  if (known) return known;
  const std::shared_ptr<KernelState> state = (*recipe_)(device);
  for (std::size_t parameter = 0; parameter < state->facts.parameters.size(); ++parameter) {
    if (state->can_be_rewritten() && state->facts.parameters[parameter].type.kind == TypeKind::record)
      state->probe_type(parameter);
  }
  state->has_all_types_ = true;
  return known = state;
}

void KernelState::probe_type(std::size_t parameter) {
  const tree::Variable& declared = *analysis->sites.kernel->parameters[parameter];
  probed_types_[parameter] = frontend::probed_layout(
      declared, run_probe(device_state(engine), compiler_flags, frontend::layout_probe(*unit, declared)));
}

ElementType KernelState::device_type(std::size_t parameter) {
  const ElementType& declared = facts.parameters.at(parameter).type;
  if (!can_be_rewritten() || declared.kind != TypeKind::record) return declared;
  if (has_all_types_) return probed_types_.at(parameter);
  const std::lock_guard lock(device_state(engine).mutex);
  if (!probed_types_.contains(parameter)) {
    exec::within_timeout(engine, "lay out the kernel's structs",
                         [self = shared_from_this(), parameter] { self->probe_type(parameter); });
  }
  return probed_types_[parameter];
}

bool KernelState::holds_its_logic() const {
  return !is_binary || (binary_hash != 0 && !device_state(engine).device.quirks.binaries_hold_no_logic);
}

std::size_t KernelState::position_of(std::string_view parameter) const {
  const auto named = std::ranges::find(facts.parameters, parameter, &Parameter::name);
  if (named != facts.parameters.end()) return named - facts.parameters.begin();
  std::vector<std::string> declarations;
  for (std::size_t index = 0; index < facts.parameters.size(); ++index) {
    if (parameter == std::to_string(index) || parameter == fmt::format("arg{}", index)) return index;
    const Parameter& declared = facts.parameters[index];
    declarations.push_back(declared.kind == ParameterKind::other ? declared.name
                                                                 : rules::declaration_of(declared));
  }
  refuse(
      FindingId::arg_count_mismatch,
      fmt::format("an argument is given for \"{}\", but kernel \"{}\" has no such parameter.", parameter,
                  facts.name),
      fmt::format("use a name, or a position from 0, of {}({}).", facts.name, fmt::join(declarations, ", ")));
}

}  // namespace clfit::detail
