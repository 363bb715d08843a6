// Devices, contexts and queues, and the lifetimes of all objects.
#include "base/bytes.hpp"
#include "base/text.hpp"
#include "layers/check/hooks/hooks.hpp"

namespace clfit::layer {
namespace {

DeviceRecord describe_device(cl_device_id handle) {
  const device::Info query = device::info_of(handle);
  const DeviceInfo info = device::query_device(handle);
  DeviceRecord device{handle, info.limits, opencl_version_number(info.version)};
  device.has_partial_groups = device.version < 300
                                  ? device.version >= 200
                                  : query.get<cl_bool>(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT) != CL_FALSE;
  device.has_images = query.get<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE;
  device.has_compiler = query.get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE;
  device.platform_version = opencl_version_number(
      device::info_of(query.get<cl_platform_id>(CL_DEVICE_PLATFORM)).text(CL_PLATFORM_VERSION));
  const Settings& settings = state().settings;
  if (settings.has_profile) device.limits = settings.profile;
  if (settings.profile_version != 0) device.version = device.platform_version = settings.profile_version;
  if (device.version < 200) device.has_partial_groups = false;
  if (settings.max_alloc_bytes != 0) device.limits.max_alloc_bytes = settings.max_alloc_bytes;
  if (settings.max_work_group_items != 0) device.limits.max_work_group_items = settings.max_work_group_items;
  return device;
}

/// Programs look for a GPU and then take what there is, so this is a finding only if no context ever comes.
void on_find_devices(Call& call) {
  if (call.forward()) return;
  // A driver that does not know custom devices rejects the type itself.
  const bool is_unknown_type =
      call.status() == CL_INVALID_DEVICE_TYPE && call.arguments()[1].bits() == CL_DEVICE_TYPE_CUSTOM;
  if (call.status() != CL_DEVICE_NOT_FOUND && !is_unknown_type) return;
  call.explain_failure();
  state().device_not_found = FindingAtSite{call.failure(), {}, capture_call_site(call.name())};
}

/// Programs such as PyOpenCL find out whether a device has a vendor's property by asking for it.
void on_get_device_info(Call& call, cl_device_id device, cl_device_info name) {
  constexpr cl_device_info first_vendor_name = 0x4000;
  if (call.forward() || call.status() != CL_INVALID_VALUE || name < first_vendor_name) return;
  const cl_int status = call.unlocked([&] { return device::info_of(device).status_of(name); });
  if (status == CL_INVALID_VALUE) call.explain_failure();
}

void on_create_sub_devices(Call& /*call*/) { state().has_sub_devices = true; }

void on_create_context(Call& call) {
  on_find_devices(call);
  if (!call.forward()) return;
  auto* const handle = call.result().as<cl_context>();
  std::vector<DeviceRecord> devices;
  call.unlocked([&] {
    for (cl_device_id device : device::info_of(handle).list<cl_device_id>(CL_CONTEXT_DEVICES))
      devices.push_back(describe_device(device));
  });
  call.track<ContextRecord>(nullptr)->devices = std::move(devices);
  state().has_made_context = true;
}

std::shared_ptr<QueueRecord> track_queue(Call& call, cl_context context, cl_device_id device,
                                         cl_command_queue_properties asked) {
  if (!call.forward()) return nullptr;
  DeviceRecord described = call.unlocked([&] { return describe_device(device); });
  // Each request for the default device queue returns the same one.
  if (auto known = find_record<QueueRecord>(call.result().as());
      known && (asked & CL_QUEUE_ON_DEVICE_DEFAULT) != 0) {
    ++known->references;
    return known;
  }
  auto queue = call.track<QueueRecord>(find_record<ContextRecord>(context));
  queue->device = described;
  queue->order.is_in_order = (asked & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  queue->hides_profiling = state().timeline.is_on() && (asked & CL_QUEUE_PROFILING_ENABLE) == 0;
  return queue;
}

void on_create_queue(Call& call, cl_context context, cl_device_id device,
                     cl_command_queue_properties& properties) {
  const cl_command_queue_properties asked = properties;
  if (state().timeline.is_on()) properties |= CL_QUEUE_PROFILING_ENABLE;
  track_queue(call, context, device, asked);
}

void on_create_queue_with_list(Call& call, cl_context context, cl_device_id device,
                               const cl_queue_properties*& list) {
  std::vector<cl_queue_properties> given;
  std::vector<cl_queue_properties> profiled{CL_QUEUE_PROPERTIES, 0};
  for (const cl_queue_properties* pair = list; pair != nullptr && *pair != 0; pair += 2) {
    given.insert(given.end(), pair, pair + 2);
    if (*pair == CL_QUEUE_PROPERTIES) {
      profiled[1] = pair[1];
    } else {
      profiled.insert(profiled.end(), pair, pair + 2);
    }
  }
  if (list != nullptr) given.push_back(0);
  const cl_command_queue_properties asked = profiled[1];
  profiled[1] |= CL_QUEUE_PROFILING_ENABLE;
  profiled.push_back(0);
  const cl_queue_properties* const original =
      std::exchange(list, state().timeline.is_on() ? profiled.data() : list);
  const auto queue = track_queue(call, context, device, asked);
  list = original;
  if (queue) queue->properties = std::move(given);
}

void on_get_queue_info(Call& call, const Known<QueueRecord>& queue, cl_command_queue_info name,
                       std::size_t capacity, void* value, std::size_t* size_bytes) {
  if (!queue || !queue->hides_profiling) return;
  if (name == CL_QUEUE_PROPERTIES_ARRAY && queue->device.version >= 300) {
    const auto given = std::as_bytes(std::span(queue->properties));
    if (value != nullptr && capacity < given.size()) return call.answer(CL_INVALID_VALUE);
    if (value != nullptr) std::copy(given.begin(), given.end(), static_cast<std::byte*>(value));
    if (size_bytes != nullptr) *size_bytes = given.size();
    return call.answer(CL_SUCCESS);
  }
  if (call.forward() && name == CL_QUEUE_PROPERTIES && value != nullptr) {
    *static_cast<cl_command_queue_properties*>(value) &=
        ~cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE};
  }
}

void on_look_up_extension(Call& call) {
  const char* name = call.arguments().back().as<const char*>();
  if (!call.forward() || call.result().bits() == 0 || name == nullptr) return;
  const std::string_view function = name;
  const bool enqueues = function.starts_with("clEnqueue");
  if (enqueues || function.starts_with("clCreate") || function.starts_with("clImport"))
    state().misses_objects = true;
  if ((enqueues || function.starts_with("clSetKernelArg")) && !std::exchange(state().misses_commands, true))
    state().finding_log.count(Counter::unseen_commands);
}

void on_retain(Call& call, void* handle) {
  if (!call.forward()) return;
  if (Object* object = state().objects.find_any(handle)) {
    ++object->references;
  } else if (call.arguments()[0].shape == Word::Shape::event) {
    state().objects.add<EventRecord>(handle, nullptr);
  }
}

void report_short_download(const MemoryRecord& memory) {
  if (auto report = std::exchange(memory.storage->short_download, std::nullopt))
    state().reporter.report(std::move(*report));
}

/// This runs before the driver frees the object, since another thread may be given its address at once.
void on_release(Call& call, void* handle) {
  Object* object = state().objects.find_any(handle);
  if (object == nullptr || object->kind != static_cast<Kind>(call.arguments()[0].shape)) return;
  if (object->kind == Kind::queue) static_cast<QueueRecord*>(object)->order.flush();
  if (object->kind == Kind::memory && object->references == 1 && !object->parent) {
    const auto& memory = static_cast<const MemoryRecord&>(*object);
    if (memory.context)
      memory.context->live_bytes -= std::min(memory.context->live_bytes, memory.bytes.size());
    if (memory.dependents == 0) {
      report_short_download(memory);
      memory.storage->contents.forget();
    }
    if (memory.storage->host_memory != nullptr) state().host_memory.unshare(memory.storage->host_memory);
  }
  state().objects.release(*object);
}

/// Leaving a few objects to the end of the process is common and harmless. It is a leak if one line made many
/// of them, or if the program released their context and so meant to clean up.
void report_leaks(Kind kind, const std::vector<const Object*>& objects) {
  constexpr std::size_t many = 8;
  std::map<decltype(CallSite::frames), std::size_t> counts;
  const Object* example = nullptr;
  std::size_t example_count = 0;
  std::uint64_t total_bytes = 0;
  bool has_released_context = false;
  for (const Object* object : objects) {
    const std::size_t count = object->created_at.frames[0] == 0 ? 0 : ++counts[object->created_at.frames];
    if (example == nullptr || count > example_count)
      std::tie(example, example_count) = std::pair(object, count);
    if (kind == Kind::memory && !object->parent)
      total_bytes += static_cast<const MemoryRecord*>(object)->bytes.size();
    has_released_context = has_released_context || (object->context && object->context->references == 0);
  }
  const bool is_sampled = kind == Kind::event || kind == Kind::sampler;
  if ((is_sampled ? objects.size() : example_count) < many && !has_released_context) return;
  constexpr std::array releases{"Context", "CommandQueue", "MemObject", "Sampler",
                                "Program", "Kernel",       "Event"};
  CallSite site = example->created_at;
  if (site.frames[0] == 0) site.function = "the end of the program";
  state().reporter.report(
      {make_finding(FindingId::leak, Severity::warning,
                    fmt::format("{}{} {} never released.", counted(objects.size(), noun_of(kind)),
                                total_bytes != 0 ? fmt::format(" ({})", format_bytes(total_bytes)) : "",
                                objects.size() == 1 ? "was" : "were"),
                    fmt::format("call clRelease{} once for each creation and each retain, or reuse one {}.",
                                releases.at(static_cast<std::size_t>(kind)), noun_of(kind))),
       noun_of(kind), site});
}

}  // namespace

void report_at_exit() {
  if (state().device_not_found && !state().has_made_context)
    state().reporter.report(*state().device_not_found);
  state().host_memory.report_unfinished_reads();
  std::map<Kind, std::vector<const Object*>> held;
  for (const auto& [handle, object] : state().objects.alive()) {
    if (object->serial <= state().inherited_serial) continue;
    if (object->kind == Kind::memory) report_short_download(static_cast<const MemoryRecord&>(*object));
    if (object->references > 0) held[object->kind].push_back(object.get());
  }
  for (const auto& [kind, objects] : held) report_leaks(kind, objects);
}

void install_object_hooks(cl_icd_dispatch& table) {
  CLFIT_HOOK(clGetDeviceIDs, on_find_devices);
  CLFIT_HOOK(clGetDeviceInfo, on_get_device_info);
  CLFIT_HOOK(clCreateSubDevices, on_create_sub_devices);
  CLFIT_HOOK(clCreateSubDevicesEXT, on_create_sub_devices);
  CLFIT_HOOK(clCreateContext, on_create_context);
  CLFIT_HOOK(clCreateContextFromType, on_create_context);
  CLFIT_HOOK(clCreateCommandQueue, on_create_queue);
  CLFIT_HOOK(clCreateCommandQueueWithProperties, on_create_queue_with_list);
  CLFIT_HOOK(clGetCommandQueueInfo, on_get_queue_info);
  CLFIT_HOOK(clGetExtensionFunctionAddress, on_look_up_extension);
  CLFIT_HOOK(clGetExtensionFunctionAddressForPlatform, on_look_up_extension);
#define CLFIT_HOOK_LIFETIME(type)        \
  CLFIT_HOOK(clRetain##type, on_retain); \
  CLFIT_HOOK(clRelease##type, on_release)
  CLFIT_HOOK_LIFETIME(Context);
  CLFIT_HOOK_LIFETIME(CommandQueue);
  CLFIT_HOOK_LIFETIME(MemObject);
  CLFIT_HOOK_LIFETIME(Sampler);
  CLFIT_HOOK_LIFETIME(Program);
  CLFIT_HOOK_LIFETIME(Kernel);
  CLFIT_HOOK_LIFETIME(Event);
}

}  // namespace clfit::layer
