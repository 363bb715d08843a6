// Mapping and unmapping.
#include "layers/check/hooks/hooks.hpp"
#include "layers/check/tracking/transfer.hpp"

namespace clfit::layer {
namespace {

void check_map_flags(Call& call, cl_map_flags flags) {
  if (flags <= CL_MAP_WRITE_INVALIDATE_REGION) return;
  call.violation(FindingId::invalid_flags, CL_INVALID_VALUE,
                 fmt::format("the map flags {:#x} are not a valid combination.", flags),
                 "pass CL_MAP_READ, CL_MAP_WRITE or both, or CL_MAP_WRITE_INVALIDATE_REGION alone.");
}

void map_part(Call& call, TransferCommand& transfer, const Part& part, cl_map_flags flags, bool is_blocking) {
  const bool writes = flags != CL_MAP_READ;
  check_map_flags(call, flags);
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
  if (!writes && (part.memory->flags & CL_MEM_ALLOC_HOST_PTR) != 0 && !storage.was_kernel_argument)
    mark_written(part);
  if (writes) {
    storage.short_download.reset();
    mark_written(part);
  } else {
    transfer.check_download(part);
  }
  // Until the map has run, the memory behind the pointer may change without the host's doing.
  if (!is_blocking && part.memory->is_buffer())
    state().host_memory.share(ByteBox::at(call.result().as(), part.box.row_bytes).hull());
}

void on_map_buffer(Call& call, cl_command_queue /*queue*/, cl_mem buffer, cl_bool is_blocking,
                   cl_map_flags flags, std::size_t offset, std::size_t size_bytes) {
  TransferCommand transfer(call);
  map_part(call, transfer, transfer.buffer_part(buffer, offset, size_bytes), flags, is_blocking != CL_FALSE);
}

void on_map_image(Call& call, cl_command_queue /*queue*/, cl_mem image, cl_bool is_blocking,
                  cl_map_flags flags, const std::size_t* origin, const std::size_t* region,
                  const std::size_t* row_pitch, const std::size_t* slice_pitch) {
  TransferCommand transfer(call);
  const Part part = transfer.image_part(image, origin, region);
  transfer.check_pointer(row_pitch, "image_row_pitch");
  const cl_mem_object_type type = part ? part.memory->type : CL_MEM_OBJECT_IMAGE2D;
  if (type == CL_MEM_OBJECT_IMAGE3D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY ||
      type == CL_MEM_OBJECT_IMAGE1D_ARRAY) {
    transfer.check_pointer(slice_pitch, "image_slice_pitch");
  }
  map_part(call, transfer, part, flags, is_blocking != CL_FALSE);
}

void on_unmap(Call& call, cl_command_queue /*queue*/, cl_mem handle, void* pointer) {
  TransferCommand transfer(call);
  if (const auto memory = state().objects.find<MemoryRecord>(handle)) {
    BufferStorage& storage = *memory->storage;
    transfer.check_placement(*memory);
    const auto found = std::find_if(
        storage.mappings.begin(), storage.mappings.end(),
        [&](const Mapping& mapping) { return mapping.pointer == pointer && mapping.memory == handle; });
    if (found == storage.mappings.end()) {
      call.violation(
          FindingId::not_mapped, CL_INVALID_VALUE,
          fmt::format("{} is not a pointer at which this object is mapped.", pointer),
          "unmap each mapping once, with the very pointer that the map returned, and the same object.");
    } else {
      const Mapping mapping = *found;
      storage.mappings.erase(found);
      const std::uint64_t size_bytes = mapping.box.hull().size();
      const bool is_being_filled = state().host_memory.withdraw(ByteBox::at(pointer, size_bytes).hull());
      if (pointer != storage.host_memory) state().host_memory.unshare(pointer);
      transfer.ignore_mappings();
      if (mapping.is_write) transfer.use(memory, bytes_of(mapping.box), true);
      if (mapping.is_write && mapping.stamp.is_finished() && memory->is_buffer() && !is_being_filled) {
        storage.contents.store(mapping.box.start, {static_cast<const std::byte*>(pointer), size_bytes});
        transfer.tie_contents_to_command(storage, mapping.box.hull());
      } else if (mapping.is_write) {
        storage.contents.forget();
      }
    }
  }
  transfer.submit();
}

void on_svm_map(Call& call, cl_command_queue /*queue*/, cl_bool is_blocking, cl_map_flags flags,
                void* pointer, std::size_t size_bytes) {
  TransferCommand transfer(call);
  check_map_flags(call, flags);
  transfer.check_pointer(pointer, "svm_ptr");
  if (size_bytes == 0)
    call.violation(FindingId::empty_buffer, CL_INVALID_VALUE, "the size is 0 bytes.",
                   "skip the call when there is no data.");
  transfer.submit(is_blocking != CL_FALSE);
}

}  // namespace

void install_mapping_hooks(cl_icd_dispatch& table) {
  CLFIT_HOOK(clEnqueueMapBuffer, on_map_buffer);
  CLFIT_HOOK(clEnqueueMapImage, on_map_image);
  CLFIT_HOOK(clEnqueueUnmapMemObject, on_unmap);
  CLFIT_HOOK(clEnqueueSVMMap, on_svm_map);
}

}  // namespace clfit::layer
