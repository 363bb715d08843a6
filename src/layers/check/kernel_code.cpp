#include "layers/check/kernel_code.hpp"

#include <chrono>
#include <thread>

#include "frontend/syntax.hpp"
#include "frontend/types.hpp"

namespace clfit::layer {
namespace {

/// Thrown where the device gives no answer to a probe.
struct NoAnswer {};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

template <class Handle>
Owned<Handle> owned(Handle handle, cl_int (*release)(Handle)) {
  if (handle == nullptr) throw NoAnswer{};
  return {handle, release};
}

std::vector<std::uint64_t> run_probe(const frontend::Probe& probe, const std::string& flags,
                                     cl_context context, cl_device_id device) {
  const cl_icd_dispatch& cl = state().driver;
  const auto require = [](cl_int status) {
    if (status != CL_SUCCESS) throw NoAnswer{};
  };
  const char* text = probe.text.c_str();
  std::vector<std::uint64_t> words(probe.word_count);
  const std::size_t size_bytes = words.size() * sizeof(std::uint64_t);
  const auto program =
      owned(cl.clCreateProgramWithSource(context, 1, &text, nullptr, nullptr), cl.clReleaseProgram);
  require(cl.clBuildProgram(program.get(), 1, &device, (flags + " -w").c_str(), nullptr, nullptr));
  const auto kernel =
      owned(cl.clCreateKernel(program.get(), frontend::Probe::kernel_name, nullptr), cl.clReleaseKernel);
  const auto queue = owned(cl.clCreateCommandQueue(context, device, 0, nullptr), cl.clReleaseCommandQueue);
  const auto buffer = owned(cl.clCreateBuffer(context, CL_MEM_WRITE_ONLY, size_bytes, nullptr, nullptr),
                            cl.clReleaseMemObject);
  cl_mem handle = buffer.get();
  require(cl.clSetKernelArg(kernel.get(), 0, sizeof(cl_mem), &handle));
  cl_event event = nullptr;
  require(cl.clEnqueueTask(queue.get(), kernel.get(), 0, nullptr, &event));
  const auto done = owned(event, cl.clReleaseEvent);
  require(cl.clFlush(queue.get()));
  // The program's own kernels may hold the device until this very call returns.
  for (int waited_ms = 0;
       ask<cl_int>(cl.clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS) > CL_COMPLETE; ++waited_ms) {
    if (waited_ms == 10'000) throw NoAnswer{};
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  require(
      cl.clEnqueueReadBuffer(queue.get(), handle, CL_TRUE, 0, size_bytes, words.data(), 1, &event, nullptr));
  return words;
}

/// Libraries test hundreds of their own options, and each probe costs a compilation.
bool could_be_predefined(std::string_view name) {
  constexpr auto prefixes = std::to_array<std::string_view>(
      {"_",      "cl",      "CL",           "M_",       "FP_",      "FLT_",     "DBL_",   "HALF_",
       "INT_",   "UINT_",   "LONG_",        "ULONG_",   "CHAR_",    "SHRT_",    "UCHAR_", "SCHAR_",
       "USHRT_", "ATOMIC_", "MAX_WORK_DIM", "MAXFLOAT", "HUGE_VAL", "INFINITY", "NAN",    "NULL",
       "POCL",   "LLVM",    "INTELFPGA",    "ALTERA",   "XILINX"});
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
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
    std::copy_if(names.begin(), names.end(), std::back_inserter(questions), [&](const std::string& name) {
      return could_be_predefined(name) && !answers.known.contains({device, flags, name});
    });
    if (!questions.empty()) {
      lock.unlock();
      const auto found = frontend::device_macros_by_probe(
          [&](const frontend::Probe& probe) { return run_probe(probe, flags, context, device); })(questions);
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

/// Drivers answer for a binary only if it was built with -cl-kernel-arg-info, and some never.
Parameter ask_parameter(cl_kernel kernel, cl_uint index) {
  const auto query = state().driver.clGetKernelArgInfo;
  const std::string type_name = ask_text(query, kernel, index, CL_KERNEL_ARG_TYPE_NAME);
  Parameter parameter{.name = ask_text(query, kernel, index, CL_KERNEL_ARG_NAME)};
  const auto space = ask<cl_uint>(query, kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  const bool is_pointer = type_name.ends_with('*');
  const std::string element = type_name.substr(0, type_name.find('*'));
  const std::optional<frontend::Type> number = frontend::builtin_number_type(element);
  parameter.type = number ? frontend::element_type_of(*number) : ElementType{.name = element};
  if (is_pointer) {
    parameter.kind = ParameterKind::pointer;
    parameter.space = space == CL_KERNEL_ARG_ADDRESS_LOCAL      ? AddressSpace::local
                      : space == CL_KERNEL_ARG_ADDRESS_CONSTANT ? AddressSpace::constant
                                                                : AddressSpace::global;
    parameter.is_const = (ask<cl_bitfield>(query, kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER) &
                          CL_KERNEL_ARG_TYPE_CONST) != 0;
  } else if (number && space == CL_KERNEL_ARG_ADDRESS_PRIVATE) {
    parameter.kind = ParameterKind::value;
  }
  return parameter;
}

KernelFacts ask_facts(cl_kernel kernel, std::string name, cl_uint parameter_count, cl_device_id device) {
  KernelFacts facts{.name = std::move(name)};
  for (cl_uint index = 0; index < parameter_count; ++index)
    facts.parameters.push_back(ask_parameter(kernel, index));
  const auto query = state().driver.clGetKernelWorkGroupInfo;
  const auto required =
      ask<std::array<std::size_t, 3>>(query, kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  if (required[0] != 0) facts.required_local_size = required;
  facts.declared_local_bytes = ask<cl_ulong>(query, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE);
  return facts;
}

/// The parser skips a function body that it does not understand.
bool is_parsed_whole(const frontend::Program& program, const std::string& kernel) {
  const frontend::Unit& unit = program.unit();
  return std::ranges::all_of(frontend::reachable_functions(unit, frontend::kernel_definition(unit, kernel)),
                             [](const frontend::Function* function) { return function->body != nullptr; });
}

}  // namespace

std::optional<frontend::Program> parse_for_device(const std::string& text, const char* build_options,
                                                  frontend::Options options, cl_context context,
                                                  cl_device_id device) {
  const std::string flags =
      frontend::take_preprocessor_flags(build_options != nullptr ? build_options : "", options);
  options.device_macros = remembered_macros(flags, context, device);
  try {
    return frontend::Program(text, options);
  } catch (const Error&) {
    return std::nullopt;
  } catch (const NoAnswer&) {
    return std::nullopt;
  }
}

std::optional<frontend::Program> parse_together(std::span<const frontend::Program> parts) {
  if (parts.size() == 1) return parts[0];
  std::string text;
  for (const frontend::Program& part : parts) text += part.text();
  try {
    return frontend::Program(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::shared_ptr<KernelCode> code_of_kernel(Call& call, Program& program, cl_kernel kernel) {
  const cl_icd_dispatch& cl = state().driver;
  const std::string name =
      call.unlocked([&] { return ask_text(cl.clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME); });
  if (const auto known = program.kernels.find(name); known != program.kernels.end()) return known->second;
  const std::optional<frontend::Program> parsed = program.parsed;
  const std::vector<Device> devices = program.context ? program.context->devices : std::vector<Device>();
  auto code = std::make_shared<KernelCode>();
  call.unlocked([&] {
    for (const Device& device : devices) {
      code->max_group_items.emplace_back(
          device.handle,
          ask<std::size_t>(cl.clGetKernelWorkGroupInfo, kernel, device.handle, CL_KERNEL_WORK_GROUP_SIZE));
    }
    const auto parameter_count = ask<cl_uint>(cl.clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
    const KernelFacts* facts = parsed ? parsed->find_kernel(name) : nullptr;
    if (facts != nullptr && facts->parameters.size() == parameter_count) {
      code->facts = std::make_shared<KernelFacts>(*facts);
      code->footprints = std::make_unique<frontend::FootprintFinder>(*parsed, name);
      return;
    }
    code->facts = std::make_shared<KernelFacts>(
        ask_facts(kernel, name, parameter_count, devices.empty() ? nullptr : devices[0].handle));
  });
  if (!code->footprints || program.has_unread_part || !is_parsed_whole(*parsed, name))
    state().journal.count(Tally::kernels_without_source);
  return program.kernels[name] = code;
}

}  // namespace clfit::layer
