// The checks and the book-keeping that reads, writes, copies, fills and maps share.
#pragma once

#include "layers/check/tracking/command.hpp"

namespace clfit::layer {

/// The part of a buffer or an image that a transfer names. It is null if the layer does not know the object,
/// or if the part is invalid, which has then been reported.
struct Part {
  std::shared_ptr<MemoryRecord> memory;
  ByteBox box;  ///< Its offsets count from the start of the storage.

  explicit operator bool() const { return memory != nullptr; }
  [[nodiscard]] BufferStorage& storage() const { return *memory->storage; }
};

/// A rectangle as the program gave it.
struct Rect {
  const std::size_t* origin = nullptr;
  const std::size_t* region = nullptr;
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
};

class TransferCommand : public EnqueuedCommand {
 public:
  using EnqueuedCommand::EnqueuedCommand;

  Part buffer_part(cl_mem buffer, std::size_t offset, std::size_t size_bytes);
  Part buffer_part(cl_mem buffer, const Rect& rect);
  Part image_part(cl_mem image, const std::size_t* given_origin, const std::size_t* region);
  /// Returns nothing if the rectangle is invalid, which has then been reported.
  std::optional<ByteBox> checked_box(const Rect& rect);

  void check_host_access(const Part& part, bool host_reads, bool host_writes);

  // Each of these submits the command.
  void upload(const Part& to, const void* pointer, const std::optional<ByteBox>& layout, bool is_blocking);
  void download(const Part& from, const void* pointer, const std::optional<ByteBox>& layout,
                bool is_blocking);
  void copy(const Part& from, const Part& to);
  void fill(const Part& to, std::span<const std::byte> pattern);

  /// Reports a null pointer, and returns whether it is not one.
  bool check_pointer(const void* pointer, const char* name);

  /// Call it once the contents hold what this command writes to `bytes`. It ties them to the command, or
  /// forgets them if the buffer may end up with other values.
  void tie_contents_to_command(BufferStorage& storage, Interval bytes) const;

  /// Checks bytes that the host fetches by a read or a map.
  void check_download(const Part& from);

 private:
  Part checked_part(cl_mem buffer, const ByteBox& box);
};

/// Records that the bytes of `part` now have values.
void mark_written(const Part& part);

}  // namespace clfit::layer
