// Reads, writes, copies, fills and maps, of buffers, images and shared virtual memory.
#include <algorithm>
#include <bit>

#include "layers/check/hooks/hooks.hpp"
#include "layers/check/tracking/transfer.hpp"

namespace clfit::layer {
namespace {

using Sizes = const std::size_t*;
using std::size_t;

/// Points to TransferCommand::upload or TransferCommand::download.
using Direction = void (TransferCommand::*)(const Part&, const void*, const std::optional<ByteBox>&, bool);

template <Direction direction>
void on_move_buffer(TransferCommand& transfer, cl_mem buffer, bool is_blocking, size_t offset,
                    size_t size_bytes, const void* host) {
  (transfer.*direction)(transfer.buffer_part(buffer, offset, size_bytes), host, ByteBox{0, size_bytes},
                        is_blocking);
}

template <Direction direction>
void on_move_rect(TransferCommand& transfer, cl_mem buffer, bool is_blocking, Sizes buffer_origin,
                  Sizes host_origin, Sizes region, size_t buffer_row_pitch, size_t buffer_slice_pitch,
                  size_t host_row_pitch, size_t host_slice_pitch, const void* host) {
  const Part part =
      transfer.buffer_part(buffer, {buffer_origin, region, buffer_row_pitch, buffer_slice_pitch});
  const auto layout = transfer.call.has_error()
                          ? std::nullopt
                          : transfer.checked_box({host_origin, region, host_row_pitch, host_slice_pitch});
  (transfer.*direction)(part, host, layout, is_blocking);
}

template <Direction direction>
void on_move_image(TransferCommand& transfer, cl_mem image, bool is_blocking, Sizes origin, Sizes region,
                   size_t row_pitch, size_t slice_pitch, const void* host) {
  const Part part = transfer.image_part(image, origin, region);
  std::optional<ByteBox> layout;
  if (part) {
    // The layers of a 1-D array are its rows here, but the host spaces them by the slice pitch.
    if (part.memory->type == CL_MEM_OBJECT_IMAGE1D_ARRAY && slice_pitch != 0) row_pitch = slice_pitch;
    const std::array<size_t, 3> start{};
    const std::array<size_t, 3> size{part.box.row_bytes, region[1], region[2]};
    const Rect rect{start.data(), size.data(), row_pitch, region[2] > 1 ? slice_pitch : 0};
    layout = ByteBox::of_rect(rect.origin, rect.region, rect.row_pitch, rect.slice_pitch);
    // Unlike a buffer's, an image's slice pitch need not be a multiple of its row pitch.
    if (layout->row_pitch < layout->row_bytes || layout->slice_pitch < layout->row_pitch * region[1])
      layout = transfer.checked_box(rect);
  }
  (transfer.*direction)(part, host, layout, is_blocking);
}

void on_copy_buffer(TransferCommand& transfer, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                    size_t size_bytes) {
  const Part source = transfer.buffer_part(from, from_offset, size_bytes);
  transfer.copy(source, size_bytes != 0 ? transfer.buffer_part(to, to_offset, size_bytes) : Part{});
}

void on_copy_rect(TransferCommand& transfer, cl_mem from, cl_mem to, Sizes from_origin, Sizes to_origin,
                  Sizes region, size_t from_row_pitch, size_t from_slice_pitch, size_t to_row_pitch,
                  size_t to_slice_pitch) {
  const Part source = transfer.buffer_part(from, {from_origin, region, from_row_pitch, from_slice_pitch});
  const Part target = transfer.buffer_part(to, {to_origin, region, to_row_pitch, to_slice_pitch});
  if (source && target && from == to && source.box.row_pitch != target.box.row_pitch &&
      source.box.slice_pitch != target.box.slice_pitch) {
    transfer.call.violation(
        FindingId::invalid_region, CL_INVALID_VALUE,
        "a copy within one buffer has other pitches for its source than for its destination.",
        "use the same pitches on both sides, or copy through a second buffer.");
  }
  transfer.copy(source, target);
}

void on_copy_image(TransferCommand& transfer, cl_mem from, cl_mem to, Sizes from_origin, Sizes to_origin,
                   Sizes region) {
  const Part source = transfer.image_part(from, from_origin, region);
  const Part target = transfer.image_part(to, to_origin, region);
  const auto format_of = [](const Part& part) {
    return std::pair(part.memory->format.image_channel_order, part.memory->format.image_channel_data_type);
  };
  if (source && target && format_of(source) != format_of(target)) {
    transfer.call.violation(FindingId::invalid_value, CL_IMAGE_FORMAT_MISMATCH,
                            "the two images have different formats.", "convert with a kernel.");
  }
  transfer.copy(source, target);
}

Part buffer_beside(TransferCommand& transfer, const Part& image, cl_mem buffer, size_t offset) {
  return image ? transfer.buffer_part(buffer, offset, image.box.row_bytes * image.box.row_count()) : Part{};
}

void on_copy_image_to_buffer(TransferCommand& transfer, cl_mem image, cl_mem buffer, Sizes origin,
                             Sizes region, size_t offset) {
  const Part source = transfer.image_part(image, origin, region);
  transfer.copy(source, buffer_beside(transfer, source, buffer, offset));
}

void on_copy_buffer_to_image(TransferCommand& transfer, cl_mem buffer, cl_mem image, size_t offset,
                             Sizes origin, Sizes region) {
  const Part target = transfer.image_part(image, origin, region);
  transfer.copy(buffer_beside(transfer, target, buffer, offset), target);
}

/// Returns the pattern, which is empty if it is invalid.
std::span<const std::byte> checked_pattern(TransferCommand& transfer, const void* pattern,
                                           size_t pattern_bytes, std::uint64_t start, size_t size_bytes) {
  if (!transfer.check_pointer(pattern, "pattern")) return {};
  if (!std::has_single_bit(pattern_bytes) || pattern_bytes > 128) {
    transfer.call.invalid_value(fmt::format("the pattern has {} bytes.", pattern_bytes),
                                "give it 1, 2, 4, 8, 16, 32, 64 or 128, or fill with a kernel.");
    return {};
  }
  if (start % pattern_bytes != 0 || size_bytes % pattern_bytes != 0) {
    transfer.call.invalid_value(
        fmt::format("the start {} or the size {} is not a multiple of the pattern's {} bytes.", start,
                    size_bytes, pattern_bytes),
        "give the offset and the size in bytes, not in elements.");
  }
  return {static_cast<const std::byte*>(pattern), pattern_bytes};
}

void on_fill_buffer(TransferCommand& transfer, cl_mem buffer, const void* pattern, size_t pattern_bytes,
                    size_t offset, size_t size_bytes) {
  const auto bytes = checked_pattern(transfer, pattern, pattern_bytes, offset, size_bytes);
  transfer.fill(transfer.buffer_part(buffer, offset, size_bytes), bytes);
}

void on_fill_image(TransferCommand& transfer, cl_mem image, const void* color, Sizes origin, Sizes region) {
  transfer.check_pointer(color, "fill_color");
  transfer.fill(transfer.image_part(image, origin, region), {});
}

void on_svm_copy(TransferCommand& transfer, bool is_blocking, void* to, const void* from, size_t size_bytes) {
  const ByteBox target = ByteBox::at(to, size_bytes);
  if (transfer.check_pointer(to, "dst_ptr") && transfer.check_pointer(from, "src_ptr") &&
      check_not_negative(transfer.call, size_bytes, "the size")) {
    if (target.hull().overlaps(ByteBox::at(from, size_bytes).hull())) {
      transfer.call.violation(FindingId::copy_overlap, CL_MEM_COPY_OVERLAP,
                              "the source overlaps the destination.", "copy through other memory.");
    }
    state().host_memory.withdraw(target.hull());
  }
  if (transfer.submit(is_blocking))
    state().host_memory.watch(transfer.call.name(), target, true, transfer.stamp());
}

void on_svm_fill(TransferCommand& transfer, void* to, const void* pattern, size_t pattern_bytes,
                 size_t size_bytes) {
  transfer.check_pointer(to, "svm_ptr");
  checked_pattern(transfer, pattern, pattern_bytes, reinterpret_cast<std::uintptr_t>(to), size_bytes);
  transfer.submit();
}

/// Checks the memory objects of a migration or of a native kernel.
std::vector<std::shared_ptr<MemoryRecord>> checked_memory_list(TransferCommand& transfer, cl_uint count,
                                                               const cl_mem* handles) {
  if ((count == 0) != (handles == nullptr)) {
    transfer.call.invalid_value(describe_bad_list("the list of memory objects", count),
                                "pass a count and an array that agree.");
    return {};
  }
  std::vector<std::shared_ptr<MemoryRecord>> known;
  for (cl_mem handle : std::span(handles, count)) {
    if (auto memory = find_record<MemoryRecord>(handle)) {
      transfer.check_placement(*known.emplace_back(std::move(memory)));
    } else if (handle != nullptr || std::string_view(transfer.call.name()) != "clEnqueueNativeKernel") {
      report_bad_handle(transfer.call, handle, Kind::memory, "an entry of the list of memory objects");
    }
  }
  return known;
}

void on_migrate(TransferCommand& transfer, cl_uint count, const cl_mem* handles,
                cl_mem_migration_flags flags) {
  if (count == 0) transfer.check_pointer(handles, "mem_objects");
  if (flags > (CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED)) {
    transfer.call.violation(FindingId::invalid_flags, CL_INVALID_VALUE,
                            fmt::format("the flags {:#x} are not migration flags.", flags),
                            "pass 0, CL_MIGRATE_MEM_OBJECT_HOST or CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED.");
  }
  checked_memory_list(transfer, count, handles);
  transfer.submit();
}

void on_native_kernel(TransferCommand& transfer, void (*function)(void*), void* arguments, size_t size_bytes,
                      cl_uint count, const cl_mem* handles) {
  transfer.check_pointer(reinterpret_cast<void*>(function), "user_func");
  if (size_bytes != 0 || count != 0) transfer.check_pointer(arguments, "args");
  for (const auto& memory : checked_memory_list(transfer, count, handles)) memory->mark_overwritten();
  // A native kernel runs on the host, and may rightly change the source of any write before it.
  state().host_memory.withdraw({0, unlimited});
  transfer.submit();
}

void check_map_flags(TransferCommand& transfer, cl_map_flags flags) {
  if (flags <= CL_MAP_WRITE_INVALIDATE_REGION) return;
  transfer.call.violation(FindingId::invalid_flags, CL_INVALID_VALUE,
                          fmt::format("the map flags {:#x} are not a valid combination.", flags),
                          "pass CL_MAP_READ, CL_MAP_WRITE or both, or CL_MAP_WRITE_INVALIDATE_REGION alone.");
}

void map_part(TransferCommand& transfer, const Part& part, cl_map_flags flags, bool is_blocking) {
  Call& call = transfer.call;
  const bool writes = flags != CL_MAP_READ;
  check_map_flags(transfer, flags);
  if (part) {
    transfer.check_host_access(part, (flags & CL_MAP_READ) != 0, writes && flags != 0);
    const AccessedBytes accessed = bytes_of(part.box);
    for (const Mapping& other : part.storage().mappings) {
      if (!writes || !other.is_write || overlap_of(bytes_of(other.box), accessed) != Seen::yes) continue;
      call.violation(FindingId::mapped_during_use, CL_INVALID_OPERATION,
                     fmt::format("{} maps {} bytes for writing that overlap an earlier mapping for writing.",
                                 call.name(), accessed.hull.size()),
                     "unmap the earlier one first, or keep using its pointer.");
      break;
    }
    transfer.ignore_mappings();
    transfer.use(part.memory, accessed, writes);
  }
  if (!transfer.submit(is_blocking) || !part) return;
  BufferStorage& storage = part.storage();
  storage.mappings.push_back({call.result().as(), part.memory->handle, part.box, writes, transfer.stamp()});
  // Pinned memory is mapped to get at its address, with any flags.
  const bool is_pinned = (part.memory->flags & CL_MEM_ALLOC_HOST_PTR) != 0 && !storage.was_kernel_argument;
  if (writes || is_pinned) mark_written(part);
  if (writes) storage.short_download.reset();
  if (!writes) transfer.check_download(part);
  // Until the map has run, the memory behind the pointer may change without the host's doing.
  if (!is_blocking && part.memory->is_buffer())
    state().host_memory.share(ByteBox::at(call.result().as(), part.box.row_bytes).hull());
}

void on_map_buffer(TransferCommand& transfer, cl_mem buffer, bool is_blocking, cl_map_flags flags,
                   size_t offset, size_t size_bytes) {
  map_part(transfer, transfer.buffer_part(buffer, offset, size_bytes), flags, is_blocking);
}

void on_map_image(TransferCommand& transfer, cl_mem image, bool is_blocking, cl_map_flags flags, Sizes origin,
                  Sizes region, Sizes row_pitch, Sizes slice_pitch) {
  const Part part = transfer.image_part(image, origin, region);
  transfer.check_pointer(row_pitch, "image_row_pitch");
  if (part && (part.memory->dimension_count() == 3 || part.memory->type == CL_MEM_OBJECT_IMAGE1D_ARRAY))
    transfer.check_pointer(slice_pitch, "image_slice_pitch");
  map_part(transfer, part, flags, is_blocking);
}

void end_mapping(TransferCommand& transfer, const std::shared_ptr<MemoryRecord>& memory, void* pointer) {
  BufferStorage& storage = *memory->storage;
  transfer.check_placement(*memory);
  const auto found = std::ranges::find_if(storage.mappings, [&](const Mapping& mapping) {
    return mapping.pointer == pointer && mapping.memory == memory->handle;
  });
  if (found == storage.mappings.end()) {
    return transfer.call.violation(
        FindingId::not_mapped, CL_INVALID_VALUE,
        fmt::format("{} is not a pointer at which this object is mapped.", pointer),
        "unmap each mapping once, with the very pointer that the map returned, and the same object.");
  }
  const Mapping mapping = std::move(*found);
  storage.mappings.erase(found);
  const std::uint64_t size_bytes = mapping.box.hull().size();
  const bool is_being_filled = state().host_memory.withdraw(ByteBox::at(pointer, size_bytes).hull());
  if (pointer != storage.host_memory) state().host_memory.unshare(pointer);
  if (!mapping.is_write) return;
  transfer.ignore_mappings();
  transfer.use(memory, bytes_of(mapping.box), true);
  if (!mapping.stamp.is_finished() || !memory->is_buffer() || is_being_filled)
    return storage.contents.forget();
  storage.contents.store(mapping.box.start, {static_cast<const std::byte*>(pointer), size_bytes});
  transfer.tie_contents_to_command(storage, mapping.box.hull());
}

void on_unmap(TransferCommand& transfer, const Known<MemoryRecord>& memory, void* pointer) {
  if (memory) end_mapping(transfer, memory, pointer);
  transfer.submit();
}

void on_svm_map(TransferCommand& transfer, bool is_blocking, cl_map_flags flags, void* pointer,
                size_t size_bytes) {
  check_map_flags(transfer, flags);
  transfer.check_pointer(pointer, "svm_ptr");
  if (size_bytes == 0)
    transfer.call.violation(FindingId::empty_buffer, CL_INVALID_VALUE, "the size is 0 bytes.",
                            "skip the call when there is no data.");
  transfer.submit(is_blocking);
}

}  // namespace

void install_transfer_hooks(cl_icd_dispatch& table) {
  CLFIT_HOOK(clEnqueueReadBuffer, on_move_buffer<&TransferCommand::download>);
  CLFIT_HOOK(clEnqueueWriteBuffer, on_move_buffer<&TransferCommand::upload>);
  CLFIT_HOOK(clEnqueueReadBufferRect, on_move_rect<&TransferCommand::download>);
  CLFIT_HOOK(clEnqueueWriteBufferRect, on_move_rect<&TransferCommand::upload>);
  CLFIT_HOOK(clEnqueueReadImage, on_move_image<&TransferCommand::download>);
  CLFIT_HOOK(clEnqueueWriteImage, on_move_image<&TransferCommand::upload>);
  CLFIT_HOOK(clEnqueueCopyBuffer, on_copy_buffer);
  CLFIT_HOOK(clEnqueueCopyBufferRect, on_copy_rect);
  CLFIT_HOOK(clEnqueueCopyImage, on_copy_image);
  CLFIT_HOOK(clEnqueueCopyImageToBuffer, on_copy_image_to_buffer);
  CLFIT_HOOK(clEnqueueCopyBufferToImage, on_copy_buffer_to_image);
  CLFIT_HOOK(clEnqueueFillBuffer, on_fill_buffer);
  CLFIT_HOOK(clEnqueueFillImage, on_fill_image);
  CLFIT_HOOK(clEnqueueSVMMemcpy, on_svm_copy);
  CLFIT_HOOK(clEnqueueSVMMemFill, on_svm_fill);
  CLFIT_HOOK(clEnqueueMigrateMemObjects, on_migrate);
  CLFIT_HOOK(clEnqueueNativeKernel, on_native_kernel);
  CLFIT_HOOK(clEnqueueMapBuffer, on_map_buffer);
  CLFIT_HOOK(clEnqueueMapImage, on_map_image);
  CLFIT_HOOK(clEnqueueUnmapMemObject, on_unmap);
  CLFIT_HOOK(clEnqueueSVMMap, on_svm_map);
}

}  // namespace clfit::layer
