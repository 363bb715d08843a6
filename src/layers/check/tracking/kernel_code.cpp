#include "layers/check/tracking/kernel_code.hpp"

#include <chrono>
#include <thread>

#include "base/element_type.hpp"
#include "device/driver/calls.hpp"
#include "frontend/clang/client.hpp"
#include "frontend/facts/find_facts.hpp"

namespace clfit::layer {
namespace {

/// Gives up after ten seconds, since the program's own kernels may hold the device until its build call
/// returns.
cl_int wait_for_probe(const device::EventHandle& event) {
  for (int waited_ms = 0; waited_ms < 10'000; ++waited_ms) {
    const auto status = device::info_of(event()).get<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (status <= CL_COMPLETE) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return CL_DEVICE_NOT_AVAILABLE;
}

std::vector<std::uint64_t> build_and_run(const frontend::Probe& probe, const std::string& flags,
                                         cl_context context, cl_device_id id) {
  cl_int status = CL_SUCCESS;
  const device::ProgramHandle program = device::make_program(context, probe.text, &status);
  if (status == CL_SUCCESS) status = device::build_program(program(), id, (flags + " -w").c_str());
  device::check(status, "build a probe");
  const device::QueueHandle queue = device::make_queue(context, id, false);
  return device::run_probe(context, queue(), device::make_kernel(program, frontend::Probe::kernel_name),
                           probe.word_count, wait_for_probe);
}

/// Libraries test hundreds of their own options, and each probe costs a compilation.
bool could_be_predefined(std::string_view name) {
  constexpr auto prefixes = std::to_array<std::string_view>(
      {"_",      "cl",      "CL",           "M_",       "FP_",      "FLT_",     "DBL_",   "HALF_",
       "INT_",   "UINT_",   "LONG_",        "ULONG_",   "CHAR_",    "SHRT_",    "UCHAR_", "SCHAR_",
       "USHRT_", "ATOMIC_", "MAX_WORK_DIM", "MAXFLOAT", "HUGE_VAL", "INFINITY", "NAN",    "NULL",
       "POCL",   "LLVM",    "INTELFPGA",    "ALTERA",   "XILINX"});
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

frontend::DeviceMacros remembered_macros(const std::string& flags, cl_context context, cl_device_id device) {
  struct Answers {
    std::mutex mutex;
    std::map<std::tuple<cl_device_id, std::string, std::string>, std::optional<std::string>> known;
  };
  static Answers& answers = *new Answers;
  return [=](const std::vector<std::string>& names) {
    std::unique_lock lock(answers.mutex);
    std::vector<std::string> questions;
    std::ranges::copy_if(names, std::back_inserter(questions), [&](const std::string& name) {
      return could_be_predefined(name) && !answers.known.contains({device, flags, name});
    });
    if (!questions.empty()) {
      lock.unlock();
      const auto found = frontend::device_macros_by_probe([&](const frontend::Probe& probe) {
        return build_and_run(probe, flags, context, device);
      })(questions);
      lock.lock();
      for (std::size_t at = 0; at < questions.size(); ++at)
        answers.known[{device, flags, questions[at]}] = found[at];
    }
    std::vector<std::optional<std::string>> values;
    values.reserve(names.size());
    for (const std::string& name : names)
      values.push_back(could_be_predefined(name) ? answers.known[{device, flags, name}] : std::nullopt);
    return values;
  };
}

KernelFacts ask_facts(cl_kernel kernel, std::string name, cl_uint parameter_count, cl_device_id device) {
  KernelFacts facts{.name = std::move(name)};
  for (cl_uint index = 0; index < parameter_count; ++index) {
    Parameter& parameter =
        facts.parameters.emplace_back(device::query_parameter(kernel, index).value_or(Parameter{}));
    // A struct, a sampler and a queue all look like values, and only the source tells them apart.
    if (parameter.kind == ParameterKind::value && !is_number(parameter.type.kind))
      parameter.kind = ParameterKind::other;
  }
  const device::Info info = device::work_group_info_of(kernel, device);
  const auto required = info.get<std::array<std::size_t, 3>>(CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  if (required[0] != 0) facts.required_local_size = required;
  facts.declared_local_bytes = info.get<cl_ulong>(CL_KERNEL_LOCAL_MEM_SIZE);
  return facts;
}

/// Where a pointer cannot be followed, the checks take `const` at its word. Otherwise they would know nothing
/// of the buffer's contents.
KernelFacts facts_trusting_const(const tree::Unit& unit, const tree::Function& kernel) {
  KernelFacts facts = frontend::find_facts(frontend::find_sites(unit, kernel));
  for (Parameter& parameter : facts.parameters) {
    if (parameter.is_const && parameter.writes == Seen::maybe) parameter.writes = Seen::no;
  }
  return facts;
}

const tree::Function* find_kernel(const tree::Unit& unit, const std::string& name) {
  const auto found = std::ranges::find_if(unit.functions, [&](const tree::Function& function) {
    return function.is_kernel && function.name == name;
  });
  return found != unit.functions.end() ? &*found : nullptr;
}

}  // namespace

std::shared_ptr<const tree::Unit> parse_for_device(const std::string& text, const char* build_options,
                                                   frontend::Options options, cl_context context,
                                                   cl_device_id device) try {
  options.compiler_flags =
      frontend::take_preprocessor_flags(build_options != nullptr ? build_options : "", options);
  options.device_macros = remembered_macros(options.compiler_flags, context, device);
  options.address_bits = device::info_of(device).get<cl_uint>(CL_DEVICE_ADDRESS_BITS, 64);
  std::shared_ptr<const tree::Unit> unit = frontend::parse_with_clang(text, options);
  return unit->parse_error.empty() ? unit : nullptr;
} catch (const Error&) {
  return nullptr;
}

std::vector<KernelFacts> facts_of_kernels(const tree::Unit& unit) {
  std::vector<KernelFacts> facts;
  for (const tree::Function& function : unit.functions) {
    if (function.is_kernel) facts.push_back(facts_trusting_const(unit, function));
  }
  return facts;
}

std::shared_ptr<KernelCode> code_of_kernel(Call& call, ProgramRecord& program, cl_kernel kernel) {
  const std::string name =
      call.unlocked([&] { return device::info_of(kernel).text(CL_KERNEL_FUNCTION_NAME); });
  if (const auto known = program.kernels.find(name); known != program.kernels.end()) return known->second;
  const std::shared_ptr<const tree::Unit> parsed = program.parsed;
  const std::vector<DeviceRecord> devices =
      program.context ? program.context->devices : std::vector<DeviceRecord>();
  auto code = std::make_shared<KernelCode>();
  call.unlocked([&] {
    for (const DeviceRecord& device : devices) {
      const device::Info info = device::work_group_info_of(kernel, device.handle);
      code->max_group_items.emplace_back(device.handle, info.get<std::size_t>(CL_KERNEL_WORK_GROUP_SIZE));
    }
    const auto parameter_count = device::info_of(kernel).get<cl_uint>(CL_KERNEL_NUM_ARGS);
    const tree::Function* function = parsed ? find_kernel(*parsed, name) : nullptr;
    if (function != nullptr && function->parameters.size() == parameter_count) {
      code->facts = std::make_shared<KernelFacts>(facts_trusting_const(*parsed, *function));
      code->unit = parsed;
      code->tracer = std::make_unique<trace::Tracer>(*parsed, *function);
      return;
    }
    code->facts = std::make_shared<KernelFacts>(
        ask_facts(kernel, name, parameter_count, devices.empty() ? nullptr : devices[0].handle));
  });
  if (!code->tracer || program.has_unread_part) state().finding_log.count(Counter::kernels_without_source);
  return program.kernels[name] = code;
}

}  // namespace clfit::layer
