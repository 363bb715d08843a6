// Making buffers, sub-buffers, images and shared virtual memory.
#include <bit>

#include "base/bytes.hpp"
#include "layers/check/hooks/hooks.hpp"
#include "layers/check/tracking/command.hpp"

namespace clfit::layer {
namespace {

constexpr cl_mem_flags kernel_access_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
constexpr cl_mem_flags host_access_flags =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags host_pointer_flags = CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;

void check_flags(Call& call, cl_mem_flags flags) {
  const auto hold = [&](const std::string& what, std::string fix) {
    call.violation(FindingId::invalid_flags, CL_INVALID_VALUE,
                   fmt::format("the flags {:#x} hold {}.", flags, what), std::move(fix));
  };
  const auto allow_one = [&](cl_mem_flags mask, const char* names) {
    if (std::popcount(flags & mask) > 1)
      hold(fmt::format("more than one of {}", names), fmt::format("choose one of {}.", names));
  };
  // Bits from 16 on are the vendors'.
  constexpr cl_mem_flags known_flags = kernel_access_flags | host_access_flags | host_pointer_flags |
                                       CL_MEM_ALLOC_HOST_PTR | CL_MEM_IMMUTABLE_EXT |
                                       CL_MEM_KERNEL_READ_AND_WRITE;
  if (const cl_mem_flags others = flags & 0xFFFFU & ~known_flags; others != 0) {
    hold(fmt::format("{:#x}, which is no flag of this call", others),
         "pass only CL_MEM_ flags, and check the order of the arguments.");
  }
  allow_one(kernel_access_flags, "CL_MEM_READ_WRITE, CL_MEM_READ_ONLY and CL_MEM_WRITE_ONLY");
  allow_one(host_access_flags, "CL_MEM_HOST_READ_ONLY, CL_MEM_HOST_WRITE_ONLY and CL_MEM_HOST_NO_ACCESS");
  if ((flags & CL_MEM_IMMUTABLE_EXT) != 0 &&
      (flags & (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_HOST_WRITE_ONLY)) != 0) {
    hold("CL_MEM_IMMUTABLE_EXT and a flag that allows writing",
         "drop CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY and CL_MEM_HOST_WRITE_ONLY for immutable memory.");
  }
  if ((flags & CL_MEM_USE_HOST_PTR) == 0 || (flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) == 0)
    return;
  call.violation(FindingId::host_ptr_flags, CL_INVALID_VALUE,
                 "CL_MEM_USE_HOST_PTR is given together with CL_MEM_COPY_HOST_PTR or CL_MEM_ALLOC_HOST_PTR.",
                 "use CL_MEM_USE_HOST_PTR alone to work in the host's memory, or drop it to work on a copy.");
}

void check_host_pointer(Call& call, cl_mem_flags flags, const void* host) {
  // Vendors' flags, from bit 16 on, may give the pointer another meaning.
  if (host != nullptr && (flags & host_pointer_flags) == 0 && flags >> 16U == 0) {
    call.violation(FindingId::host_ptr_flags, CL_INVALID_HOST_PTR,
                   "host_ptr is given, but neither CL_MEM_COPY_HOST_PTR nor CL_MEM_USE_HOST_PTR says what to "
                   "do with it.",
                   "add CL_MEM_COPY_HOST_PTR to the flags, or pass NULL.");
  } else if (host == nullptr && (flags & host_pointer_flags) != 0) {
    const char* flag = (flags & CL_MEM_USE_HOST_PTR) != 0 ? "CL_MEM_USE_HOST_PTR" : "CL_MEM_COPY_HOST_PTR";
    call.violation(FindingId::host_ptr_flags, CL_INVALID_HOST_PTR,
                   fmt::format("the flags hold {}, but host_ptr is NULL.", flag),
                   fmt::format("pass the data, or drop {}.", flag));
  }
}

/// An image's size is known only once it is made, and is then among the context's bytes already.
void check_allocation(Call& call, const ContextRecord* context, std::uint64_t size_bytes,
                      bool is_image = false) {
  if (size_bytes == 0) {
    return call.violation(FindingId::empty_buffer, CL_INVALID_BUFFER_SIZE, "the size is 0 bytes.",
                          "skip the work when there is no data, or allocate at least one element.");
  }
  if (!check_not_negative(call, size_bytes, "the size") || context == nullptr || context->devices.empty())
    return;
  std::uint64_t limit_bytes = 0;
  std::uint64_t memory_bytes = 0;
  for (const DeviceRecord& device : context->devices) {
    limit_bytes = std::max(limit_bytes, device.limits.max_alloc_bytes);
    memory_bytes += device.limits.memory_bytes;
  }
  const std::uint64_t all_bytes = context->live_bytes + (is_image ? 0 : size_bytes);
  if (size_bytes > limit_bytes && limit_bytes != 0) {
    call.report_limit(make_finding(
        FindingId::alloc_above_limit, Severity::error,
        fmt::format("{} of {} bytes ({}) is above this device's limit of {} ({}) for one allocation, "
                    "CL_DEVICE_MAX_MEM_ALLOC_SIZE.",
                    is_image ? "an image" : "a buffer", size_bytes, format_bytes(size_bytes), limit_bytes,
                    format_bytes(limit_bytes)),
        fmt::format("work on the data in at least {} slices. clfit run and clfit::Engine slice an "
                    "unmodified kernel for you.",
                    divide_up(size_bytes, limit_bytes))));
  } else if (all_bytes > memory_bytes && memory_bytes != 0) {
    call.report_limit(
        make_finding(FindingId::device_memory_exceeded, Severity::warning,
                     fmt::format("with this one, the context's buffers take {}; the device has {}.",
                                 format_bytes(all_bytes), format_bytes(memory_bytes)),
                     "release buffers sooner, or work in slices, as clfit run and clfit::Engine do."));
  }
}

std::shared_ptr<MemoryRecord> track_memory(Call& call, const std::shared_ptr<ContextRecord>& context,
                                           cl_mem_flags flags, std::uint64_t size_bytes) {
  auto memory = call.track<MemoryRecord>(context);
  memory->flags = flags;
  memory->bytes = {0, size_bytes};
  memory->storage = std::make_shared<BufferStorage>(size_bytes, state().settings.is_deep);
  if (context) context->live_bytes += size_bytes;
  return memory;
}

void on_create_buffer(Call& call, const Known<ContextRecord>& context, cl_mem_flags flags,
                      std::size_t size_bytes, void* host) {
  check_flags(call, flags);
  check_host_pointer(call, flags, host);
  check_allocation(call, context.get(), size_bytes);
  const ByteBox addresses = ByteBox::at(host, size_bytes);
  const auto shared = state().svm_bytes.find(host);
  if ((flags & CL_MEM_USE_HOST_PTR) != 0 && shared != state().svm_bytes.end() &&
      size_bytes > shared->second) {
    call.violation(FindingId::buffer_overrun, CL_INVALID_BUFFER_SIZE,
                   fmt::format("a buffer of {} bytes is made over {} bytes from clSVMAlloc.", size_bytes,
                               shared->second),
                   "give both the same size.");
  }
  const bool is_copied = host != nullptr && (flags & CL_MEM_COPY_HOST_PTR) != 0;
  const bool is_settled = is_copied && state().host_memory.use(call.name(), addresses, false, {});
  if (!call.forward()) return;
  BufferStorage& storage = *track_memory(call, context, flags, size_bytes)->storage;
  const bool has_vendor_flags = flags >> 16U != 0;
  if (host != nullptr || has_vendor_flags) storage.written.add({0, size_bytes});
  if (has_vendor_flags) return;
  if (is_settled) storage.contents.store(0, {static_cast<const std::byte*>(host), size_bytes});
  if (host != nullptr && (flags & CL_MEM_USE_HOST_PTR) != 0) {
    storage.host_memory = static_cast<const std::byte*>(host);
    state().host_memory.share(addresses.hull());
  }
}

void on_create_buffer_with_list(Call& call, cl_context context, const cl_mem_properties* properties,
                                cl_mem_flags flags, std::size_t size_bytes, void* host) {
  // OpenCL 3.0 defines no property of a buffer; those of extensions start at 0x2000.
  if (properties != nullptr && *properties != 0 && *properties < 0x2000) {
    call.violation(FindingId::invalid_value, CL_INVALID_PROPERTY,
                   fmt::format("{:#x} is not a property of a buffer.", *properties),
                   "pass NULL for no properties; CL_MEM_ flags go in the next argument.");
  }
  on_create_buffer(call, context, flags, size_bytes, host);
  // Properties can import memory that something else fills.
  if (!call.forward() || properties == nullptr || *properties == 0) return;
  find_record<MemoryRecord>(call.result().as())->storage->written.add({0, size_bytes});
}

void check_sub_buffer_flags(Call& call, const MemoryRecord& parent, cl_mem_flags flags) {
  check_flags(call, flags & ~host_pointer_flags);
  if ((flags & (host_pointer_flags | CL_MEM_ALLOC_HOST_PTR)) != 0) {
    call.violation(
        FindingId::host_ptr_flags, CL_INVALID_VALUE,
        "a sub-buffer is given CL_MEM_USE_HOST_PTR, CL_MEM_COPY_HOST_PTR or CL_MEM_ALLOC_HOST_PTR.",
        "drop the flag: a sub-buffer inherits it.");
  }
  const auto widens = [&](cl_mem_flags mask, cl_mem_flags harmless) {
    const cl_mem_flags limit = parent.flags & mask & ~cl_mem_flags{CL_MEM_READ_WRITE};
    return limit != 0 && (flags & mask & ~harmless & ~limit) != 0;
  };
  if (!widens(kernel_access_flags, 0) && !widens(host_access_flags, CL_MEM_HOST_NO_ACCESS)) return;
  call.violation(
      FindingId::access_flags, CL_INVALID_VALUE,
      fmt::format("the sub-buffer's flags {:#x} allow an access that its buffer's flags {:#x} forbid.", flags,
                  parent.flags),
      "pass 0 to inherit the flags, or make the buffer CL_MEM_READ_WRITE.");
}

void check_sub_buffer_region(Call& call, const MemoryRecord& parent, const cl_buffer_region& region) {
  if (!check_not_negative(call, region.origin, "the origin") ||
      !check_not_negative(call, region.size, "the size"))
    return;
  if (region.size == 0) check_allocation(call, nullptr, 0);
  if (region.origin + region.size > parent.bytes.size()) {
    call.violation(FindingId::buffer_overrun, CL_INVALID_VALUE,
                   fmt::format("the sub-buffer takes {} bytes from byte {}, but its buffer has {}.",
                               region.size, region.origin, parent.bytes.size()),
                   fmt::format("make it {} bytes shorter; a region is an origin and a size, both in bytes.",
                               region.origin + region.size - parent.bytes.size()));
  }
  if (!parent.context || parent.context->devices.empty()) return;
  std::uint64_t alignment_bytes = unlimited;
  for (const DeviceRecord& device : parent.context->devices)
    alignment_bytes = std::min(alignment_bytes, device.limits.alignment_bytes);
  if (region.origin % alignment_bytes == 0) return;
  call.report_limit(make_finding(
      FindingId::sub_buffer_misaligned, Severity::error,
      fmt::format("the sub-buffer starts at byte {}, which is not a multiple of the device's alignment, {} "
                  "bytes (CL_DEVICE_MEM_BASE_ADDR_ALIGN, in bits).",
                  region.origin, alignment_bytes),
      fmt::format("pad the data so that it starts at byte {}, or start at {} and pass the kernel an offset.",
                  round_up(region.origin, alignment_bytes), round_down(region.origin, alignment_bytes))));
}

void on_create_sub_buffer(Call& call, const Known<MemoryRecord>& parent, cl_mem_flags flags,
                          cl_buffer_create_type type, const void* info) {
  const auto* region =
      type == CL_BUFFER_CREATE_TYPE_REGION ? static_cast<const cl_buffer_region*>(info) : nullptr;
  if (region == nullptr) {
    call.invalid_value("no region is given.",
                       "pass CL_BUFFER_CREATE_TYPE_REGION and the address of a cl_buffer_region.");
  } else if (parent && (parent->parent || !parent->is_buffer())) {
    call.violation(FindingId::invalid_handle, CL_INVALID_MEM_OBJECT, "buffer is a sub-buffer or an image.",
                   "make sub-buffers from the whole buffer, and add the origins.");
  } else if (parent) {
    check_sub_buffer_flags(call, *parent, flags);
    check_sub_buffer_region(call, *parent, *region);
  }
  if (region != nullptr && state().timeline.is_on())
    call.add_detail("region", fmt::format("{{{}, {}}}", region->origin, region->size));
  if (!call.forward()) return;
  if (!parent || region == nullptr) return track_other_memory(call, nullptr);
  const auto memory = call.track<MemoryRecord>(parent->context, parent);
  memory->flags = flags | (parent->flags & CL_MEM_IMMUTABLE_EXT);
  for (const cl_mem_flags mask : {kernel_access_flags, host_access_flags}) {
    if ((flags & mask) == 0) memory->flags |= parent->flags & mask;
  }
  memory->storage = parent->storage;
  memory->bytes = Interval{region->origin, region->origin + region->size}
                      .shifted(parent->bytes.begin)
                      .within(parent->bytes);
}

void on_create_image(Call& call, cl_context context, cl_mem_flags flags) {
  const void* host = call.arguments()[call.arguments().size() - 2].as();
  check_flags(call, flags);
  check_host_pointer(call, flags, host);
  if (!call.forward()) return;
  track_other_memory(call, find_record<ContextRecord>(context));
  const auto image = find_record<MemoryRecord>(call.result().as());
  if (image->parent) return;
  if (host == nullptr) image->storage->written = {};
  check_allocation(call, image->context.get(), image->bytes.size(), true);
}

void on_create_image_with_list(Call& call, cl_context context, const cl_mem_properties* properties,
                               cl_mem_flags flags) {
  if (properties == nullptr || *properties == 0) return on_create_image(call, context, flags);
  if (call.forward()) track_other_memory(call, find_record<ContextRecord>(context));
}

void on_svm_alloc(Call& call, cl_context context, cl_svm_mem_flags /*flags*/, std::size_t size_bytes,
                  cl_uint alignment_bytes) {
  check_allocation(call, find_record<ContextRecord>(context).get(), size_bytes);
  call.forward();
  state().has_shared_virtual_memory = true;
  if (call.result().bits() != 0) {
    state().svm_bytes[call.result().as()] = size_bytes;
    return state().host_memory.share(ByteBox::at(call.result().as(), size_bytes).hull());
  }
  if (call.has_error()) return;
  call.report(
      FindingId::call_failed, Severity::warning,
      fmt::format("clSVMAlloc(size = {}, alignment = {}) returned NULL.", size_bytes, alignment_bytes),
      "check the flags against CL_DEVICE_SVM_CAPABILITIES, and that the alignment is 0 or a power of two.");
}

void on_svm_free(Call& /*call*/, cl_context /*context*/, void* pointer) {
  state().host_memory.withdraw(ByteBox::at(pointer, state().svm_bytes[pointer]).hull());
  state().svm_bytes.erase(pointer);
  state().host_memory.unshare(pointer);
}

/// The memory is freed at some later time, after which its address may be anything's.
void on_enqueue_svm_free(EnqueuedCommand& command, cl_uint count, void** pointers) {
  // The caller's own function, if there is one, decides what is freed.
  if (!command.submit() || command.call.arguments()[3].bits() != 0) return;
  for (void* pointer : std::span(pointers, count)) {
    state().svm_bytes.erase(pointer);
    state().host_memory.unshare(pointer);
  }
}

}  // namespace

void track_other_memory(Call& call, const std::shared_ptr<ContextRecord>& context) {
  auto* const handle = call.result().as<cl_mem>();
  MemoryRecord asked;
  cl_mem parent_handle = nullptr;
  call.unlocked([&] {
    const device::Info info = device::info_of(handle);
    const device::Info image_info = device::image_info_of(handle);
    asked.type = info.get<cl_mem_object_type>(CL_MEM_TYPE);
    asked.flags = info.get<cl_mem_flags>(CL_MEM_FLAGS);
    asked.bytes.end = info.get<std::size_t>(CL_MEM_SIZE);
    if (asked.is_buffer() || asked.type == CL_MEM_OBJECT_PIPE) return;
    parent_handle = image_info.get<cl_mem>(CL_IMAGE_BUFFER);
    if (parent_handle == nullptr) parent_handle = info.get<cl_mem>(CL_MEM_ASSOCIATED_MEMOBJECT);
    const auto size = [&](cl_image_info name) {
      return std::max<std::size_t>(image_info.get<std::size_t>(name), 1);
    };
    asked.extents = {size(CL_IMAGE_WIDTH),
                     size(asked.type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? CL_IMAGE_ARRAY_SIZE : CL_IMAGE_HEIGHT),
                     size(asked.type == CL_MEM_OBJECT_IMAGE2D_ARRAY ? CL_IMAGE_ARRAY_SIZE : CL_IMAGE_DEPTH)};
    asked.pixel_bytes = size(CL_IMAGE_ELEMENT_SIZE);
    asked.format = image_info.get<cl_image_format>(CL_IMAGE_FORMAT);
    // There are no more levels than a size has bits.
    asked.mip_level_count = std::clamp(image_info.get<cl_uint>(CL_IMAGE_NUM_MIP_LEVELS), 1U, 63U);
    asked.bytes.end = asked.mip_level(asked.mip_level_count).start_bytes;
  });
  const auto parent = find_record<MemoryRecord>(parent_handle);
  const auto memory = track_memory(call, context, asked.flags, asked.bytes.end);
  static_cast<MemoryFormat&>(*memory) = asked;
  memory->storage->written.add(memory->bytes);
  if (!parent) return;
  // An image over a buffer is a way to change the buffer that the layer does not follow.
  memory->parent = parent;
  ++parent->dependents;
  if (context) context->live_bytes -= asked.bytes.end;
  parent->storage->written.add_at_least(parent->bytes);
  parent->storage->is_aliased = true;
}

void install_memory_hooks(cl_icd_dispatch& table) {
  CLFIT_HOOK(clCreateBuffer, on_create_buffer);
  CLFIT_HOOK(clCreateBufferWithProperties, on_create_buffer_with_list);
  CLFIT_HOOK(clCreateSubBuffer, on_create_sub_buffer);
  CLFIT_HOOK(clCreateImage, on_create_image);
  CLFIT_HOOK(clCreateImage2D, on_create_image);
  CLFIT_HOOK(clCreateImage3D, on_create_image);
  CLFIT_HOOK(clCreateImageWithProperties, on_create_image_with_list);
  CLFIT_HOOK(clSVMAlloc, on_svm_alloc);
  CLFIT_HOOK(clSVMFree, on_svm_free);
  CLFIT_HOOK(clEnqueueSVMFree, on_enqueue_svm_free);
}

}  // namespace clfit::layer
