// Making and building programs, and making kernels from them.
#include <algorithm>
#include <cstring>
#include <sstream>

#include "base/text.hpp"
#include "frontend/tree/link.hpp"
#include "layers/check/hooks/hooks.hpp"
#include "layers/check/tracking/kernel_code.hpp"
#include "rules/launch.hpp"

namespace clfit::layer {
namespace {

using BuildCallback = void (*)(cl_program, void*);
using Origin = ProgramRecord::Origin;

std::shared_ptr<ProgramRecord> track_program(Call& call, cl_context context, Origin origin) {
  call.forward();
  // A link that fails may still return a program, for its log.
  if (call.result().bits() == 0) return nullptr;
  auto program = call.track<ProgramRecord>(find_record<ContextRecord>(context));
  program->origin = origin;
  program->may_be_built = origin == Origin::built_in || origin == Origin::linked;
  return program;
}

void on_create_from_source(Call& call, cl_context context, cl_uint count, const char** strings,
                           const std::size_t* lengths) {
  if (count == 0 || strings == nullptr || std::count(strings, strings + count, nullptr) != 0) {
    call.invalid_value("the source is NULL, or has no strings.", "check that the kernel's file was read.");
    count = 0;
  }
  const auto program = track_program(call, context, Origin::source);
  for (cl_uint at = 0; program && at < count; ++at) {
    program->text.append(strings[at], lengths != nullptr && lengths[at] != 0
                                          ? strnlen(strings[at], lengths[at])
                                          : std::strlen(strings[at]));
  }
}

void on_create_from_il(Call& call, cl_context context, const void* module, std::size_t size_bytes) {
  if (module == nullptr || size_bytes == 0)
    call.invalid_value("the module is NULL, or has 0 bytes.", "check that its file was read.");
  track_program(call, context, Origin::intermediate);
}

void on_create_built_in(Call& call, cl_context context) { track_program(call, context, Origin::built_in); }

/// Checks a call's list of devices, and returns the devices to build for.
std::vector<DeviceRecord> checked_devices(Call& call, const std::shared_ptr<ContextRecord>& context,
                                          cl_uint count, const cl_device_id* handles, BuildCallback callback,
                                          const void* data) {
  if (callback == nullptr && data != nullptr)
    call.invalid_value("user_data is given without a callback.", "pass NULL for both.");
  if ((count == 0) != (handles == nullptr)) {
    call.invalid_value(describe_bad_list("the device list", count),
                       "pass 0 and NULL for all devices, or a count and an array.");
    count = 0;
  }
  if (context == nullptr) return {};
  if (count == 0) return context->devices;
  std::vector<DeviceRecord> devices;
  for (cl_device_id handle : std::span(handles, count)) {
    const auto found = std::ranges::find(context->devices, handle, &DeviceRecord::handle);
    if (found != context->devices.end()) {
      devices.push_back(*found);
    } else if (handle == nullptr || !state().has_sub_devices) {
      call.violation(FindingId::context_mismatch, CL_INVALID_DEVICE,
                     "a device in the list is not one of the program's context.",
                     "build for the devices that the context was made with.");
    }
  }
  return devices.empty() ? context->devices : devices;
}

void on_create_from_binary(Call& call, cl_context context, cl_uint count, const cl_device_id* devices,
                           const std::size_t* lengths, const unsigned char** binaries) {
  if (count == 0 || devices == nullptr || lengths == nullptr || binaries == nullptr ||
      std::count(lengths, lengths + count, 0) != 0 || std::count(binaries, binaries + count, nullptr) != 0) {
    call.invalid_value("a device, a length or a binary is missing.",
                       "pass a binary and its length for each device, and check that its file was read.");
  } else {
    checked_devices(call, find_record<ContextRecord>(context), count, devices, nullptr, nullptr);
  }
  track_program(call, context, Origin::binary);
}

/// The first lines of the compiler's log, from its first error on.
std::string log_excerpt(Call& call, const ProgramRecord& program) {
  constexpr int max_lines = 12;
  if (!program.context) return {};
  std::string log;
  for (const DeviceRecord& device : program.context->devices) {
    if (log.find("error") != std::string::npos) break;
    log = call.unlocked([&] {
      return device::build_info_of(static_cast<cl_program>(program.handle), device.handle)
          .text(CL_PROGRAM_BUILD_LOG);
    });
  }
  const std::size_t error = log.find("error");
  std::istringstream lines(log.substr(error == std::string::npos ? 0 : log.rfind('\n', error) + 1));
  std::string excerpt;
  for (std::string line; std::ranges::count(excerpt, '\n') < max_lines && std::getline(lines, line);) {
    if (!trimmed(line).empty()) excerpt += fmt::format("\n    {:.300}", line);
  }
  return excerpt;
}

void report_build_error(Call& call, ProgramRecord& program, const char* options) {
  program.has_reported_failure = true;
  const std::string log = log_excerpt(call, program);
  const std::string with =
      options != nullptr && *options != '\0' ? fmt::format(" with the options \"{:.300}\"", options) : "";
  call.report(FindingId::build_error, Severity::error,
              fmt::format("the program does not build{}{}{}", with, log.empty() ? "." : ":", log),
              fmt::format("mend the source or the options. Check the status of {}, and print "
                          "CL_PROGRAM_BUILD_LOG when it fails.",
                          program.origin == Origin::linked ? "clLinkProgram" : "clBuildProgram"),
              fmt::format("{}{}", with, log.substr(std::min(log.rfind(": "), log.size()))));
}

bool is_build_failure(cl_int status) {
  return status == CL_BUILD_PROGRAM_FAILURE || status == CL_COMPILE_PROGRAM_FAILURE ||
         status == CL_LINK_PROGRAM_FAILURE || status == CL_INVALID_BUILD_OPTIONS ||
         status == CL_INVALID_COMPILER_OPTIONS || status == CL_INVALID_LINKER_OPTIONS;
}

/// The source is read before the build, since the build's callback may already make kernels.
void build(Call& call, ProgramRecord& program, const std::vector<DeviceRecord>& devices, const char* options,
           frontend::Options headers = {}) {
  const bool has_source = program.origin == Origin::source;
  if (program.dependents > 0) {
    return call.violation(
        FindingId::invalid_build, CL_INVALID_OPERATION,
        fmt::format("the program is built again while {} made from it {} alive.",
                    counted(program.dependents, "kernel"), program.dependents == 1 ? "is" : "are"),
        "release its kernels first, or make a second program.");
  }
  if (program.origin == Origin::built_in || program.origin == Origin::linked) {
    return call.violation(FindingId::invalid_build, CL_INVALID_OPERATION,
                          "a program that was linked, or holds built-in kernels, is built.",
                          "make kernels from it as it is.");
  }
  if (has_source && !std::ranges::all_of(devices, &DeviceRecord::has_compiler)) {
    call.violation(FindingId::invalid_build, CL_COMPILER_NOT_AVAILABLE,
                   "source is built for a device that has no compiler.",
                   "compile it offline, and load the result with clCreateProgramWithBinary.");
  }
  program.parsed.reset();
  program.kernels.clear();
  if (has_source && !devices.empty() && !call.has_error()) {
    program.parsed = call.unlocked([&] {
      return parse_for_device(program.text, options, std::move(headers),
                              static_cast<cl_context>(program.context->handle), devices[0].handle);
    });
    const std::string_view flags = options != nullptr ? options : "";
    const auto has = [&](std::string_view flag) { return flags.find(flag) != std::string_view::npos; };
    program.allows_partial_groups =
        has("-cl-std=") && !has("-cl-std=CL1") && !has("-cl-uniform-work-group-size");
  }
  program.may_be_built = true;
  program.has_reported_failure = false;
  for (const DeviceRecord& device : devices) program.built_for.insert(device.handle);
  if (call.forward() || !is_build_failure(call.status())) return;
  program.may_be_built = false;
  report_build_error(call, program, options);
  // Some compilers refuse what others leave for the launch, and in words that hide the cause.
  if (!program.parsed) return;
  for (const KernelFacts& kernel : facts_of_kernels(*program.parsed)) {
    call.report_limit(rules::check_parameter_space(kernel, devices[0].limits), kernel.name);
    call.report_limit(rules::check_local_memory(kernel, {}, devices[0].limits), kernel.name);
  }
}

void on_build(Call& call, const Known<ProgramRecord>& program, cl_uint count, const cl_device_id* devices,
              const char* options, BuildCallback callback, void* data) {
  if (program)
    build(call, *program, checked_devices(call, program->context, count, devices, callback, data), options);
}

void on_compile(Call& call, const Known<ProgramRecord>& program, cl_uint count, const cl_device_id* devices,
                const char* options, cl_uint header_count, const cl_program* headers,
                const char** header_names, BuildCallback callback, void* data) {
  if ((header_count == 0) != (headers == nullptr) || (header_count == 0) != (header_names == nullptr)) {
    call.invalid_value(
        fmt::format("the lists of headers and names do not agree with their count, {}.", header_count),
        "pass 0 and NULL twice, or a count and two arrays.");
    header_count = 0;
  }
  if (program && program->origin == Origin::binary) {
    return call.violation(FindingId::invalid_build, CL_INVALID_OPERATION,
                          "a program without source is compiled.",
                          "pass a binary to clBuildProgram or clLinkProgram.");
  }
  frontend::Options given;
  for (cl_uint at = 0; at < header_count; ++at) {
    const auto header = find_record<ProgramRecord>(headers[at]);
    if (header && header_names[at] != nullptr) given.headers.emplace(header_names[at], header->text);
  }
  if (program)
    build(call, *program, checked_devices(call, program->context, count, devices, callback, data), options,
          std::move(given));
}

void on_link(Call& call, cl_context context, cl_uint count, const cl_device_id* devices, const char* options,
             cl_uint input_count, const cl_program* inputs, BuildCallback callback, void* data) {
  checked_devices(call, find_record<ContextRecord>(context), count, devices, callback, data);
  if (input_count == 0 || inputs == nullptr) {
    call.invalid_value("there are no programs to link.", "pass the compiled programs and their count.");
    input_count = 0;
  }
  std::vector<std::shared_ptr<const tree::Unit>> parts;
  bool has_unread_part = false;
  for (cl_uint at = 0; at < input_count; ++at) {
    if (const auto input = find_record<ProgramRecord>(inputs[at])) {
      if (input->parsed) parts.push_back(input->parsed);
      has_unread_part = has_unread_part || !input->parsed || input->has_unread_part;
      if (input->may_be_built || input->origin == Origin::binary) continue;
      call.violation(FindingId::invalid_build, CL_INVALID_OPERATION,
                     "a program that has not been compiled is linked.",
                     "call clCompileProgram on each input first, and check its status.");
    } else {
      report_bad_handle(call, inputs[at], Kind::program, "an entry of input_programs");
    }
  }
  // The callback gets the new program before this call returns it.
  if (callback != nullptr) state().misses_objects = true;
  const auto program = track_program(call, context, Origin::linked);
  if (!program) {
    ProgramRecord none;
    none.origin = Origin::linked;
    if (is_build_failure(call.status()) && !call.has_error()) report_build_error(call, none, options);
    return;
  }
  program->parsed = call.unlocked([&] { return tree::link(parts); });
  program->has_unread_part = has_unread_part;
  if (is_build_failure(call.status())) report_build_error(call, *program, options);
}

void track_kernel(Call& call, const std::shared_ptr<ProgramRecord>& program, cl_kernel handle) {
  ProgramRecord unknown;
  auto code = code_of_kernel(call, program ? *program : unknown, handle);
  const auto kernel =
      state().objects.add<KernelRecord>(handle, program ? program->context : nullptr, program);
  const KernelFacts& facts = *code->facts;
  kernel->created_at = capture_call_site(call.name());
  kernel->arguments.resize(facts.parameters.size());
  kernel->code = std::move(code);
  if (!kernel->context || kernel->context->devices.size() != 1 || !facts.from_source) return;
  // This is checked now, since some drivers crash on such a kernel before its launch.
  call.report_limit(rules::check_parameter_space(facts, kernel->context->devices[0].limits), facts.name);
}

void explain_missing_kernel(Call& call, ProgramRecord& program, const char* name) {
  if (call.status() == CL_INVALID_PROGRAM_EXECUTABLE || !program.may_be_built) {
    if (program.has_reported_failure) return call.explain_failure();
    if (program.may_be_built) return report_build_error(call, program, nullptr);
    return call.violation(FindingId::invalid_build, CL_INVALID_PROGRAM_EXECUTABLE,
                          "a kernel is made from a program that has not been built.",
                          "call clBuildProgram first, also for a program made from a binary.");
  }
  if (call.status() != CL_INVALID_KERNEL_NAME || name == nullptr) return;
  std::string names = call.unlocked(
      [&] { return device::info_of(static_cast<cl_program>(program.handle)).text(CL_PROGRAM_KERNEL_NAMES); });
  std::replace(names.begin(), names.end(), ';', ' ');
  call.violation(FindingId::kernel_not_found, call.status(),
                 fmt::format("the program has no kernel \"{:.200}\".", name),
                 names.empty() ? "mark the function with `kernel`, and check that the source was read."
                               : fmt::format("choose one of: {:.500}.", names),
                 name);
}

void on_create_kernel(Call& call, const Known<ProgramRecord>& program, const char* name) {
  if (name == nullptr) call.invalid_value("kernel_name is NULL.", "pass the kernel's name.");
  if (call.forward()) return track_kernel(call, program, call.result().as<cl_kernel>());
  if (program) explain_missing_kernel(call, *program, name);
}

void on_create_all_kernels(Call& call, const Known<ProgramRecord>& program, cl_uint /*capacity*/,
                           cl_kernel* kernels, cl_uint*& count) {
  cl_uint made_count = 0;
  cl_uint* const wanted = std::exchange(count, &made_count);
  const bool is_accepted = call.forward();
  count = wanted;
  if (!is_accepted && program) explain_missing_kernel(call, *program, nullptr);
  if (!is_accepted) return;
  if (wanted != nullptr) *wanted = made_count;
  for (cl_uint at = 0; kernels != nullptr && at < made_count; ++at) track_kernel(call, program, kernels[at]);
}

void on_clone_kernel(Call& call, const Known<KernelRecord>& original) {
  if (!call.forward() || !original) return;
  const auto clone = call.track<KernelRecord>(original->context, original->parent);
  clone->code = original->code;
  clone->arguments = original->arguments;
}

}  // namespace

void install_program_hooks(cl_icd_dispatch& table) {
  CLFIT_HOOK(clCreateProgramWithSource, on_create_from_source);
  CLFIT_HOOK(clCreateProgramWithBinary, on_create_from_binary);
  CLFIT_HOOK(clCreateProgramWithIL, on_create_from_il);
  CLFIT_HOOK(clCreateProgramWithBuiltInKernels, on_create_built_in);
  CLFIT_HOOK(clBuildProgram, on_build);
  CLFIT_HOOK(clCompileProgram, on_compile);
  CLFIT_HOOK(clLinkProgram, on_link);
  CLFIT_HOOK(clCreateKernel, on_create_kernel);
  CLFIT_HOOK(clCreateKernelsInProgram, on_create_all_kernels);
  CLFIT_HOOK(clCloneKernel, on_clone_kernel);
}

}  // namespace clfit::layer
