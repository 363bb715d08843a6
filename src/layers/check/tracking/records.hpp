// What the checker remembers about each OpenCL object.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "frontend/tree/tree.hpp"
#include "layers/check/reporting/reporter.hpp"
#include "layers/check/tracking/contents.hpp"
#include "layers/common/tracking/objects.hpp"
#include "layers/common/tracking/ordering.hpp"

namespace clfit::layer {

struct QueueRecord : Object {
  static constexpr Kind own_kind = Kind::queue;
  DeviceRecord device;
  QueueOrder order;
  bool hides_profiling = false;  ///< Profiling is on only for the trace, which the program must not notice.
  std::vector<cl_queue_properties> properties;  ///< The list of properties as the program gave it.
};

struct EventRecord : Object {
  static constexpr Kind own_kind = Kind::event;
  Clock clock;
  bool is_user_event = false;
  bool is_set = false;
};

struct SamplerRecord : Object {
  static constexpr Kind own_kind = Kind::sampler;
};

/// How well the fields of AccessedBytes describe a command.
enum class Certainty {
  exact,     ///< It touches all of `runs`, or all of `hull` if there are none.
  dense,     ///< It touches `runs`, and probably the rest of `hull`.
  sampled,   ///< It touches `runs`, and other bytes within `hull`.
  guessed,   ///< It may touch anything within `hull`.
  untraced,  ///< There was no time to find out, so no finding may rest on `hull`.
};

/// The bytes of a BufferStorage that a command reads, or those that it writes.
struct AccessedBytes {
  Interval hull;
  Certainty certainty = Certainty::exact;
  std::shared_ptr<const ByteSet> runs;
  std::uint64_t runs_offset = 0;  ///< This is added to `runs` to give offsets in the storage.
};

/// A use by a command that the host has not yet seen finish.
struct PendingAccess {
  Stamp stamp;
  AccessedBytes accessed;
  bool is_write = false;
  const char* function = "";
  std::shared_ptr<const KernelFacts> kernel;  ///< It is null for a transfer.
  std::size_t parameter = 0;
  std::uint64_t queue_serial = 0;
  std::optional<Stamp> gate;  ///< A user event that held the command back when it was enqueued.
};

struct Mapping {
  const void* pointer = nullptr;
  const void* memory = nullptr;  ///< The handle that was mapped.
  ByteBox box;
  bool is_write = false;
  Stamp stamp;
};

/// The memory behind a buffer and its sub-buffers.
struct BufferStorage {
  BufferStorage(std::uint64_t size_bytes, bool is_deep) : contents(size_bytes, is_deep) {}

  ByteSet written;  ///< At least the bytes that have been given a value.
  Contents contents;
  const std::byte* host_memory = nullptr;  ///< The pointer that was given with CL_MEM_USE_HOST_PTR.
  bool is_aliased = false;                 ///< An image shares the memory, and can change it unseen.
  bool was_kernel_argument = false;
  std::vector<PendingAccess> accesses;  ///< The oldest comes first.
  const Lane* only_lane = nullptr;      ///< The lane of all the accesses, if they have one in common.
  std::vector<Mapping> mappings;

  Interval last_upload;
  std::uint64_t last_upload_count = 0;  ///< How often in a row those bytes were uploaded.
  bool has_inner_upload = false;        ///< Some upload has started past the first byte.

  /// The bytes that were last written by a kernel, and through which parameter.
  struct Result {
    Interval bytes;
    std::shared_ptr<const KernelFacts> kernel;
    std::size_t parameter = 0;
  } result;
  /// A download that looked too short. It is reported if the rest is never fetched.
  std::optional<FindingAtSite> short_download;

  /// A write that looked too short. It is reported if all of `meant` is fetched with the rest still
  /// unwritten.
  struct ShortWrite {
    Interval written;
    Interval meant;
    std::string cause;
    std::string fix;
  };
  std::optional<ShortWrite> short_write;
};

/// What a memory object is, and for an image how its pixels are laid out.
struct MemoryFormat {
  cl_mem_object_type type = CL_MEM_OBJECT_BUFFER;
  std::array<std::size_t, 3> extents{1, 1, 1};  ///< The size of an image, in pixels.
  std::size_t pixel_bytes = 0;
  cl_image_format format{};
  std::size_t mip_level_count = 1;

  struct MipLevel {
    std::array<std::size_t, 3> extents{};
    std::uint64_t start_bytes = 0;  ///< The levels lie one after another in the storage.
  };
  [[nodiscard]] MipLevel mip_level(std::size_t level) const {
    // Every level of an array has all its images.
    const bool is_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
    MipLevel found{extents};
    for (; level > 0; --level) {
      found.start_bytes += found.extents[0] * found.extents[1] * found.extents[2] * pixel_bytes;
      for (std::size_t d = 0; d < dimension_count() - (is_array ? 1 : 0); ++d)
        found.extents.at(d) = std::max<std::size_t>(found.extents.at(d) / 2, 1);
    }
    return found;
  }
  /// How many of an image's coordinates are used, counting the index in an array.
  [[nodiscard]] std::size_t dimension_count() const {
    if (type == CL_MEM_OBJECT_IMAGE3D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY) return 3;
    return type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 2 : 1;
  }

  [[nodiscard]] bool is_buffer() const { return type == CL_MEM_OBJECT_BUFFER; }
};

struct MemoryRecord : Object, MemoryFormat {
  static constexpr Kind own_kind = Kind::memory;
  cl_mem_flags flags = 0;
  std::shared_ptr<BufferStorage> storage;
  Interval bytes;  ///< Its place in the storage. An image counts as its pixels without padding.

  /// Records that any of its bytes may have been written.
  void mark_overwritten() const {
    storage->written.add_at_least(bytes);
    storage->contents.forget();
  }
};

struct KernelCode;

struct ProgramRecord : Object {
  static constexpr Kind own_kind = Kind::program;
  enum class Origin { source, intermediate, binary, built_in, linked };
  Origin origin = Origin::binary;
  std::string text;
  std::shared_ptr<const tree::Unit> parsed;  ///< It is null if the source is not known.
  bool has_unread_part = false;  ///< It was linked from programs of which some have no known source.
  bool may_be_built = false;
  bool has_reported_failure = false;
  std::optional<bool> allows_partial_groups;  ///< This follows from the build options, if they are known.
  std::set<cl_device_id> built_for;           ///< An empty set stands for all devices.
  std::map<std::string, std::shared_ptr<KernelCode>> kernels;
};

struct ArgumentRecord {
  bool is_set = false;
  bool was_refused = false;  ///< The driver rejected a value for it, and that has been reported.
  bool is_svm = false;
  bool is_null = false;
  std::shared_ptr<MemoryRecord> memory;
  std::vector<std::byte> bytes;  ///< The bytes of an argument that is passed by value.
  std::uint64_t local_bytes = 0;
  std::shared_ptr<SamplerRecord> sampler;
  std::uint64_t judged_version = 0;  ///< The version of the contents that last passed the data checks.

  /// The size of the buffer, or of the local memory.
  [[nodiscard]] std::uint64_t array_bytes() const { return memory ? memory->bytes.size() : local_bytes; }
};

struct KernelRecord : Object {
  static constexpr Kind own_kind = Kind::kernel;
  std::shared_ptr<KernelCode> code;
  std::vector<ArgumentRecord> arguments;
};

}  // namespace clfit::layer
