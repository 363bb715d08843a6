// What the layer remembers about each OpenCL object.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "frontend/program.hpp"
#include "layers/check/contents.hpp"
#include "layers/check/ordering.hpp"
#include "layers/check/reporter.hpp"
#include "layers/common/opencl.hpp"

namespace clfit::layer {

enum class Kind : std::uint8_t { context, queue, memory, sampler, program, kernel, event };

/// "buffer", "command queue".
const char* noun_of(Kind kind);

struct Device {
  cl_device_id handle = nullptr;
  Limits limits;    ///< Those to judge by.
  int version = 0;  ///< 120 for OpenCL 1.2.
  int platform_version = 0;
  bool has_partial_groups = false;
  bool has_images = false;
  bool has_compiler = false;
};

struct Context;

struct Object {
  Kind kind = Kind::context;
  void* handle = nullptr;
  int references = 1;  ///< Those that the program holds.
  int dependents = 0;  ///< Objects that keep it alive, and may be asked for its handle.
  std::uint64_t serial = 0;
  CallSite created_at;
  std::shared_ptr<Context> context;
  std::shared_ptr<Object> parent;  ///< A sub-buffer's buffer, a kernel's program, an event's queue.

  virtual ~Object() = default;
};

struct Context : Object {
  static constexpr Kind own_kind = Kind::context;
  std::vector<Device> devices;
  std::uint64_t live_bytes = 0;
};

struct Queue : Object {
  static constexpr Kind own_kind = Kind::queue;
  Device device;
  QueueOrder order;
  bool hides_profiling = false;                 ///< The trace turned it on, and the program must not notice.
  std::vector<cl_queue_properties> properties;  ///< As the program gave them.
};

struct Event : Object {
  static constexpr Kind own_kind = Kind::event;
  Clock clock;
  bool is_user_event = false;
  bool is_set = false;
};

struct Sampler : Object {
  static constexpr Kind own_kind = Kind::sampler;
};

/// The bytes of a Storage that a command reads, or those that it writes.
struct Reach {
  enum class Certainty {
    exact,     ///< All of `runs`, or without them all of `hull`.
    dense,     ///< `runs`, and probably the rest of `hull`.
    sampled,   ///< `runs`, and other bytes within `hull`.
    guessed,   ///< Something within `hull`, perhaps.
    untraced,  ///< Likewise, but only for want of time, so it is no ground for suspicion.
  };
  ByteRun hull;
  Certainty certainty = Certainty::exact;
  std::shared_ptr<const ByteSet> runs;
  std::uint64_t runs_offset = 0;  ///< To be added to them.
};

/// A use by a command that the host has not yet seen finish.
struct Access {
  Stamp stamp;
  Reach reach;
  bool is_write = false;
  const char* function = "";
  std::shared_ptr<const KernelFacts> kernel;  ///< Null for a transfer.
  std::size_t parameter = 0;
  std::uint64_t queue_serial = 0;
  std::optional<Stamp> gate;  ///< A user event that held the command back when it was enqueued.
};

struct Mapping {
  const void* pointer = nullptr;
  const void* memory = nullptr;  ///< The handle that was mapped.
  Box box;
  bool is_write = false;
  Stamp stamp;
};

/// The memory behind a buffer and its sub-buffers.
struct Storage {
  Storage(std::uint64_t size_bytes, bool is_deep) : contents(size_bytes, is_deep) {}

  ByteSet written;  ///< At least the bytes that have been given a value.
  Contents contents;
  const std::byte* host_memory = nullptr;  ///< With CL_MEM_USE_HOST_PTR.
  bool is_aliased = false;                 ///< By an image, through which its contents can change unseen.
  bool has_met_kernel = false;
  std::vector<Access> accesses;     ///< Oldest first.
  const Lane* only_lane = nullptr;  ///< That of all the accesses, if they have one in common.
  std::vector<Mapping> mappings;

  ByteRun last_upload;
  std::uint64_t last_upload_count = 0;  ///< How often in a row those bytes were uploaded.
  bool has_inner_upload = false;        ///< Some upload has started past the first byte.

  /// What the last kernel to write here wrote.
  struct Result {
    ByteRun bytes;
    std::shared_ptr<const KernelFacts> kernel;
    std::size_t parameter = 0;
  } result;
  /// A download that looked too short. It is reported if the rest is never fetched.
  std::optional<Report> short_download;

  /// A write that looked too short. It is reported if all of `meant` is fetched with the rest still
  /// unwritten.
  struct ShortWrite {
    ByteRun written;
    ByteRun meant;
    std::string cause;
    std::string fix;
  };
  std::optional<ShortWrite> short_write;
};

struct Memory : Object {
  static constexpr Kind own_kind = Kind::memory;
  cl_mem_object_type type = CL_MEM_OBJECT_BUFFER;
  cl_mem_flags flags = 0;
  std::shared_ptr<Storage> storage;
  ByteRun bytes;  ///< In the storage. An image counts as its pixels without padding.

  std::array<std::size_t, 3> extents{1, 1, 1};  ///< Of an image, in pixels.
  std::size_t pixel_bytes = 0;
  cl_image_format format{};
  std::size_t mip_level_count = 1;

  struct MipLevel {
    std::array<std::size_t, 3> extents{};
    std::uint64_t start_bytes = 0;  ///< The levels lie one after another in the storage.
  };
  [[nodiscard]] MipLevel mip_level(std::size_t level) const;
  /// How many of an image's coordinates are used, counting the index in an array.
  [[nodiscard]] std::size_t dimension_count() const;

  [[nodiscard]] bool is_buffer() const { return type == CL_MEM_OBJECT_BUFFER; }
};

struct KernelCode;

struct Program : Object {
  static constexpr Kind own_kind = Kind::program;
  enum class Origin { source, intermediate, binary, built_in, linked };
  Origin origin = Origin::binary;
  std::string text;
  std::optional<frontend::Program> parsed;  ///< Empty if the source is not known.
  bool has_unread_part = false;  ///< It was linked from programs of which some have no known source.
  bool may_be_built = false;
  bool has_reported_failure = false;
  std::optional<bool> allows_partial_groups;  ///< By its build options, where they are known.
  std::vector<cl_device_id> built_for;        ///< Empty for all.
  std::map<std::string, std::shared_ptr<KernelCode>> kernels;
};

struct Argument {
  bool is_set = false;
  bool was_refused = false;  ///< The driver rejected a value for it, and that has been reported.
  bool is_svm = false;
  bool is_null = false;
  std::shared_ptr<Memory> memory;
  std::vector<std::byte> bytes;  ///< Of a value.
  std::uint64_t local_bytes = 0;
  std::shared_ptr<Sampler> sampler;
  std::uint64_t judged_version = 0;  ///< Of the contents that were last found plausible.
};

struct Kernel : Object {
  static constexpr Kind own_kind = Kind::kernel;
  std::shared_ptr<KernelCode> code;
  std::vector<Argument> arguments;
};

/// The objects that the program holds, and the last few thousand that it has released.
class Objects {
 public:
  /// Starts to track a new object.
  template <class Record>
  std::shared_ptr<Record> add(void* handle, std::shared_ptr<Context> context,
                              std::shared_ptr<Object> parent = {}) {
    auto record = std::make_shared<Record>();
    Object& object = *record;
    object.kind = Record::own_kind;
    object.handle = handle;
    object.context = std::move(context);
    object.parent = std::move(parent);
    insert(record);
    return record;
  }

  /// Null unless the object is alive, through the program's references or through its dependents.
  template <class Record>
  [[nodiscard]] std::shared_ptr<Record> find(const void* handle) const {
    const auto entry = alive_.find(handle);
    const bool is_found = entry != alive_.end() && entry->second->kind == Record::own_kind;
    return is_found ? std::static_pointer_cast<Record>(entry->second) : nullptr;
  }
  [[nodiscard]] Object* find_any(const void* handle) const;
  [[nodiscard]] bool was_released(const void* handle) const;
  [[nodiscard]] const std::unordered_map<const void*, std::shared_ptr<Object>>& alive() const {
    return alive_;
  }
  [[nodiscard]] std::uint64_t last_serial() const { return last_serial_; }
  [[nodiscard]] std::uint64_t alive_count(Kind kind) const {
    return alive_counts_.at(static_cast<std::size_t>(kind));
  }

  void release(Object& object);

 private:
  void insert(const std::shared_ptr<Object>& object);
  void remove_if_unused(Object& object);

  std::unordered_map<const void*, std::shared_ptr<Object>> alive_;
  std::array<std::uint64_t, 7> alive_counts_{};
  /// Rings, one for the many events and one for the rest. They are searched only for a handle that is not
  /// alive.
  std::array<std::array<const void*, 4096>, 2> released_{};
  std::array<std::size_t, 2> released_counts_{};
  std::uint64_t last_serial_ = 0;
};

}  // namespace clfit::layer
