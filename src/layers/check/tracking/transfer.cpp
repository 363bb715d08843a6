#include "layers/check/tracking/transfer.hpp"

#include <fmt/ranges.h>

#include "base/element_type.hpp"
#include "base/hash.hpp"
#include "rules/arguments.hpp"

namespace clfit::layer {
namespace {

std::string triple(const std::size_t* values) {
  return fmt::format("{{{}}}", fmt::join(std::span(values, 3), ", "));
}

/// Notes a copy of a kernel's result whose size is its number of elements. Call it before the copy's writes
/// are recorded.
void note_short_copy(const Part& from, const Part& to) {
  const BufferStorage::Result& result = from.storage().result;
  if (!result.kernel || from.box.start != result.bytes.begin) return;
  const ElementType& type = result.kernel->parameters[result.parameter].type;
  const Interval copied = to.box.hull();
  const Interval meant = Interval{0, result.bytes.size()}.shifted(copied.begin);
  // One element is copied on purpose, even if its size happens to be the count.
  if (type.size_bytes < 2 || copied.size() == type.size_bytes ||
      saturating_multiply(copied.size(), type.size_bytes) != meant.size() ||
      !to.storage().written.first_in(meant).empty())
    return;
  to.storage().short_write = {
      copied, meant,
      fmt::format("they were copied from {}, and {} is its number of elements",
                  rules::describe_parameter(*result.kernel, result.parameter), copied.size()),
      "give the copy its size in bytes: " + describe_size(copied.size(), type)};
}

/// Reports a download of all that a short write was probably meant to fill, unless more has been written
/// since.
void check_short_write(Call& call, const Part& from) {
  const BufferStorage& storage = from.storage();
  if (!storage.short_write || storage.is_aliased || state().misses_commands) return;
  const auto& [written, meant, cause, fix] = *storage.short_write;
  if (!from.box.is_contiguous() || from.box.hull() != meant ||
      !storage.written.first_in({written.end, meant.end}).empty())
    return;
  call.report(FindingId::read_before_write, Severity::warning,
              fmt::format("{} fetches {} bytes, but only the first {} were written: {}.", call.name(),
                          meant.size(), written.size(), cause),
              fix);
}

}  // namespace

void mark_written(const Part& part) {
  ByteSet& written = part.storage().written;
  if (!part.box.for_each_run([&](Interval run) { written.add_at_least(run); }))
    written.add_at_least(part.box.hull());
}

bool TransferCommand::check_pointer(const void* pointer, const char* name) {
  if (pointer == nullptr)
    call.invalid_value(fmt::format("{} is NULL.", name), fmt::format("pass a pointer as {}.", name));
  return pointer != nullptr;
}

Part TransferCommand::checked_part(cl_mem buffer, const ByteBox& box) {
  auto memory = find_record<MemoryRecord>(buffer);
  if (!memory) return {};
  check_placement(*memory);
  const std::uint64_t size_bytes = memory->bytes.size();
  if (!memory->is_buffer()) {
    call.violation(FindingId::invalid_handle, CL_INVALID_MEM_OBJECT,
                   "an image or a pipe is given where a buffer belongs.", "use the Image form of the call.");
  } else if (box.hull().end > size_bytes) {
    call.violation(
        FindingId::buffer_overrun, CL_INVALID_VALUE,
        box.row_count() == 1
            ? fmt::format("{} covers {} bytes from byte {} of a buffer that has {}.", call.name(),
                          box.row_bytes, box.start, size_bytes)
            : fmt::format("{} covers {} rows of {} bytes, from byte {} to {}, of a buffer that has {}.",
                          call.name(), box.row_count(), box.row_bytes, box.start, box.hull().end, size_bytes),
        fmt::format("cover {} bytes fewer, or make the buffer {} bytes. Offsets and widths are in bytes.",
                    box.hull().end - size_bytes, box.hull().end));
  } else {
    const ByteBox placed = box.shifted(memory->bytes.begin);
    return {std::move(memory), placed};
  }
  return {};
}

Part TransferCommand::buffer_part(cl_mem buffer, std::size_t offset, std::size_t size_bytes) {
  if (!check_not_negative(call, offset, "the offset") || !check_not_negative(call, size_bytes, "the size"))
    return {};
  if (size_bytes != 0) return checked_part(buffer, {offset, size_bytes});
  // OpenCL 1.2 refuses every empty transfer, and later versions only an empty map.
  const bool is_refused = std::string_view(call.name()) == "clEnqueueMapBuffer" ||
                          (queue() != nullptr && queue()->device.version < 200);
  call.report(FindingId::empty_buffer, is_refused ? Severity::error : Severity::warning,
              fmt::format("{} is given a size of 0 bytes, which drivers may refuse with CL_INVALID_VALUE.",
                          call.name()),
              "skip the call when there is no data.");
  return {};
}

std::optional<ByteBox> TransferCommand::checked_box(const Rect& rect) {
  const auto& [origin, region, row_pitch, slice_pitch] = rect;
  if (!check_pointer(origin, "an origin") || !check_pointer(region, "region")) return std::nullopt;
  if (region[0] == 0 || region[1] == 0 || region[2] == 0) {
    call.violation(FindingId::invalid_region, CL_INVALID_VALUE,
                   fmt::format("the region {} has a 0.", triple(region)),
                   "pass 1 for a dimension that is not used.");
    return std::nullopt;
  }
  const std::size_t largest =
      std::max({origin[0], origin[1], origin[2], region[0], region[1], region[2], row_pitch, slice_pitch});
  if (!check_not_negative(call, largest, "an origin, an extent or a pitch")) return std::nullopt;
  const ByteBox box = ByteBox::of_rect(origin, region, row_pitch, slice_pitch);
  const std::uint64_t slice_bytes = saturating_multiply(region[1], box.row_pitch);
  if (box.row_pitch < region[0]) {
    call.violation(FindingId::invalid_region, CL_INVALID_VALUE,
                   fmt::format("the row pitch {} is less than the region's width of {} bytes.", box.row_pitch,
                               region[0]),
                   "give pitches in bytes, or 0 for rows without gaps.");
  } else if (box.slice_pitch < slice_bytes || box.slice_pitch % box.row_pitch != 0) {
    call.violation(FindingId::invalid_region, CL_INVALID_VALUE,
                   fmt::format("the slice pitch {} is not a multiple of the row pitch {} that holds {} rows.",
                               box.slice_pitch, box.row_pitch, region[1]),
                   fmt::format("pass a slice pitch of {}, or 0.",
                               std::max(slice_bytes, round_down(box.slice_pitch, box.row_pitch))));
  } else {
    return box;
  }
  return std::nullopt;
}

Part TransferCommand::buffer_part(cl_mem buffer, const Rect& rect) {
  const std::optional<ByteBox> box = checked_box(rect);
  return box ? checked_part(buffer, *box) : Part{};
}

Part TransferCommand::image_part(cl_mem image, const std::size_t* given_origin, const std::size_t* region) {
  auto memory = find_record<MemoryRecord>(image);
  if (!checked_box({given_origin, region}) || !memory) return {};
  check_placement(*memory);
  if (memory->pixel_bytes == 0) {
    call.violation(FindingId::invalid_handle, CL_INVALID_MEM_OBJECT,
                   "a buffer or a pipe is given where an image belongs.", "use the Buffer form of the call.");
    return {};
  }
  if (queue() != nullptr && !queue()->device.has_images) {
    call.violation(FindingId::invalid_value, CL_INVALID_OPERATION,
                   "the queue's device does not support images.", "use buffers on this device.");
  }
  std::array origin{given_origin[0], given_origin[1], given_origin[2]};
  std::size_t level = 0;
  if (memory->mip_level_count > 1) {
    // The level follows the coordinates that the image uses, so it may be a fourth number.
    level = given_origin[memory->dimension_count()];
    if (memory->dimension_count() < 3) origin.at(memory->dimension_count()) = 0;
  }
  if (level >= memory->mip_level_count) {
    call.violation(
        FindingId::invalid_region, CL_INVALID_MIP_LEVEL,
        fmt::format("the origin names mip level {} of an image that has {}.", level, memory->mip_level_count),
        "count mip levels from 0.");
    return {};
  }
  const auto [extents, level_start_bytes] = memory->mip_level(level);
  for (std::size_t d = 0; d < 3; ++d) {
    if (saturating_add(origin[d], region[d]) <= extents.at(d)) continue;
    call.violation(
        FindingId::buffer_overrun, CL_INVALID_VALUE,
        fmt::format("{} covers {} pixels from {} of an image that has {}.", call.name(), triple(region),
                    triple(origin.data()), triple(extents.data())),
        "give the origin and the region in pixels, with 0 and 1 for a dimension that the image lacks.");
    return {};
  }
  const std::size_t pixel_bytes = memory->pixel_bytes;
  const ByteBox box = ByteBox::of_rect(std::array{origin[0] * pixel_bytes, origin[1], origin[2]}.data(),
                                       std::array{region[0] * pixel_bytes, region[1], region[2]}.data(),
                                       extents[0] * pixel_bytes, extents[0] * extents[1] * pixel_bytes);
  return {std::move(memory), box.shifted(level_start_bytes)};
}

void TransferCommand::check_host_access(const Part& part, bool host_reads, bool host_writes) {
  const cl_mem_flags flags = part.memory->flags;
  const char* forbidding = (flags & CL_MEM_HOST_NO_ACCESS) != 0                  ? "CL_MEM_HOST_NO_ACCESS"
                           : host_reads && (flags & CL_MEM_HOST_WRITE_ONLY) != 0 ? "CL_MEM_HOST_WRITE_ONLY"
                           : host_writes && (flags & CL_MEM_HOST_READ_ONLY) != 0 ? "CL_MEM_HOST_READ_ONLY"
                           : host_writes && (flags & CL_MEM_IMMUTABLE_EXT) != 0  ? "CL_MEM_IMMUTABLE_EXT"
                                                                                 : nullptr;
  if (forbidding == nullptr) return;
  call.violation(FindingId::access_flags, CL_INVALID_OPERATION,
                 fmt::format("{} is given memory that was created {}.", call.name(), forbidding),
                 fmt::format("create it without {}.", forbidding));
}

void TransferCommand::tie_contents_to_command(BufferStorage& storage, Interval bytes) const {
  const bool may_be_overwritten = std::ranges::any_of(storage.accesses, [&](const PendingAccess& earlier) {
    return earlier.is_write && earlier.accessed.hull.overlaps(bytes) && !clock().covers(earlier.stamp);
  });
  // While a user event holds the command back, its source may yet change.
  if (may_be_overwritten || clock().waits_for_user_event()) return storage.contents.forget();
  storage.contents.add_writer(stamp());
}

void TransferCommand::upload(const Part& to, const void* pointer, const std::optional<ByteBox>& layout,
                             bool is_blocking) {
  if (!check_pointer(pointer, "ptr") || !to || !layout) {
    submit(is_blocking);
    return;
  }
  check_host_access(to, false, true);
  use(to.memory, bytes_of(to.box), true);
  const ByteBox host = layout->shifted(reinterpret_cast<std::uintptr_t>(pointer));
  const bool is_settled = state().host_memory.use(call.name(), host, false, clock());
  if (!submit(is_blocking)) return;
  if (is_settled && !is_blocking) state().host_memory.watch(call.name(), host, false, stamp());
  mark_written(to);
  BufferStorage& storage = to.storage();
  storage.last_upload_count = storage.last_upload == to.box.hull() ? storage.last_upload_count + 1 : 1;
  storage.last_upload = to.box.hull();
  storage.has_inner_upload = storage.has_inner_upload || to.box.start != to.memory->bytes.begin;
  const auto bytes_at = [](Interval addresses) {
    return std::span(reinterpret_cast<const std::byte*>(addresses.begin), addresses.size());
  };
  if (!is_settled || !to.memory->is_buffer()) return storage.contents.forget();
  if (host.is_contiguous() && to.box.is_contiguous()) {
    storage.contents.store(to.box.start, bytes_at(host.hull()));
  } else {
    if (host.row_count() > ByteSet::max_runs / 16) return storage.contents.forget();
    for (std::uint64_t row = 0; row < host.row_count(); ++row)
      storage.contents.store(to.box.row(row).begin, bytes_at(host.row(row)));
  }
  tie_contents_to_command(storage, to.box.hull());
}

void TransferCommand::check_download(const Part& from) {
  BufferStorage& storage = from.storage();
  const Interval bytes = from.box.hull();
  if (storage.written.first_in(bytes).empty() && !state().misses_commands) {
    call.report(
        FindingId::read_before_write, Severity::warning,
        fmt::format("{} fetches {} bytes, from byte {} on, that nothing has written.", call.name(),
                    bytes.size(), bytes.begin - from.memory->bytes.begin),
        "check that this is the buffer that the kernel writes, and that the kernel was launched first.");
  }
  check_short_write(call, from);
  const BufferStorage::Result result = std::exchange(storage.result, {});
  storage.short_download.reset();
  if (!result.kernel || bytes.begin != result.bytes.begin) return;
  const ElementType& type = result.kernel->parameters[result.parameter].type;
  // A program that fetches the first of a few elements does so on purpose.
  if (type.size_bytes < 2 || bytes.size() <= 4 * scalar_bytes(type.kind) || bytes.size() == type.size_bytes ||
      bytes.size() * type.size_bytes != result.bytes.size())
    return;
  storage.short_download = FindingAtSite{
      make_finding(
          FindingId::count_not_bytes, Severity::warning,
          fmt::format(
              "only {0} of the {1} bytes that {2} wrote are ever fetched, and {0} is its number of elements.",
              bytes.size(), result.bytes.size(), rules::describe_parameter(*result.kernel, result.parameter)),
          "pass the size in bytes: " + describe_size(bytes.size(), type)),
      result.kernel->name, capture_call_site(call.name())};
}

void TransferCommand::download(const Part& from, const void* pointer, const std::optional<ByteBox>& layout,
                               bool is_blocking) {
  const bool is_valid = check_pointer(pointer, "ptr") && layout;
  const ByteBox host = is_valid ? layout->shifted(reinterpret_cast<std::uintptr_t>(pointer)) : ByteBox{};
  const std::uint64_t origin =
      from ? hash_of(std::as_bytes(std::span(&from.box.start, 1)), from.memory->serial) : 0;
  if (is_valid) state().host_memory.use(call.name(), host, true, clock(), origin);
  if (from) {
    check_host_access(from, true, false);
    use(from.memory, bytes_of(from.box), false);
  }
  if (!submit(is_blocking) || !is_valid) return;
  if (from) check_download(from);
  if (!is_blocking) state().host_memory.watch(call.name(), host, true, stamp(), origin);
}

void TransferCommand::copy(const Part& from, const Part& to) {
  if (from && to && from.memory->storage == to.memory->storage &&
      overlap_of(bytes_of(from.box), bytes_of(to.box)) == Seen::yes) {
    call.violation(
        FindingId::copy_overlap, CL_MEM_COPY_OVERLAP,
        fmt::format(
            "the source, bytes {} to {}, overlaps the destination, bytes {} to {} of the same memory.",
            from.box.start, from.box.hull().end, to.box.start, to.box.hull().end),
        "copy through a second buffer.");
  }
  if (from) use(from.memory, bytes_of(from.box), false);
  if (to) use(to.memory, bytes_of(to.box), true);
  if (!submit() || !to) return;
  BufferStorage& target = to.storage();
  if (from) from.storage().short_download.reset();
  if (!from || !from.box.is_contiguous() || !to.box.is_contiguous()) {
    if (!from || !from.storage().written.first_in(from.box.hull()).empty()) mark_written(to);
    return target.contents.forget();
  }
  const BufferStorage& source = from.storage();
  note_short_copy(from, to);
  // What was never written stays so in its copy.
  for (Interval rest = from.box.hull(); !rest.empty();) {
    const Interval run = source.written.first_in(rest);
    if (run.empty()) break;
    target.written.add_at_least(run.shifted(to.box.start - from.box.start));
    rest.begin = run.end;
  }
  const std::span<const std::byte> known = source.contents.known_from(from.box.hull());
  const bool is_reliable = &source != &target && !source.is_aliased && source.host_memory == nullptr &&
                           source.contents.are_in_place_for(clock());
  if (!is_reliable || known.size() != from.box.hull().size()) return target.contents.forget();
  target.contents.store(to.box.start, known);
  tie_contents_to_command(target, to.box.hull());
}

void TransferCommand::fill(const Part& to, std::span<const std::byte> pattern) {
  if (to) use(to.memory, bytes_of(to.box), true);
  if (!submit() || !to) return;
  mark_written(to);
  if (pattern.empty()) return to.storage().contents.forget();
  to.storage().contents.fill(to.box.hull(), pattern);
  tie_contents_to_command(to.storage(), to.box.hull());
}

}  // namespace clfit::layer
