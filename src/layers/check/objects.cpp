#include "layers/check/objects.hpp"

#include <algorithm>

namespace clfit::layer {

const char* noun_of(Kind kind) {
  constexpr std::array nouns{"context", "command queue", "buffer", "sampler", "program", "kernel", "event"};
  return nouns.at(static_cast<std::size_t>(kind));
}

std::size_t Memory::dimension_count() const {
  if (type == CL_MEM_OBJECT_IMAGE3D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY) return 3;
  return type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 2 : 1;
}

Memory::MipLevel Memory::mip_level(std::size_t level) const {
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

void Objects::insert(const std::shared_ptr<Object>& object) {
  object->serial = ++last_serial_;
  if (object->context) ++object->context->dependents;
  if (object->parent) ++object->parent->dependents;
  ++alive_counts_.at(static_cast<std::size_t>(object->kind));
  alive_[object->handle] = object;
}

Object* Objects::find_any(const void* handle) const {
  const auto entry = alive_.find(handle);
  return entry == alive_.end() ? nullptr : entry->second.get();
}

bool Objects::was_released(const void* handle) const {
  const auto holds = [&](const auto& ring) {
    return std::find(ring.begin(), ring.end(), handle) != ring.end();
  };
  return handle != nullptr && std::any_of(released_.begin(), released_.end(), holds);
}

void Objects::release(Object& object) {
  if (object.references > 0) --object.references;
  remove_if_unused(object);
}

void Objects::remove_if_unused(Object& object) {
  if (object.references > 0 || object.dependents > 0 || find_any(object.handle) != &object) return;
  const std::shared_ptr<Object> last = std::move(alive_.extract(object.handle).mapped());
  --alive_counts_.at(static_cast<std::size_t>(object.kind));
  const std::size_t ring = object.kind == Kind::event ? 1 : 0;
  released_[ring][released_counts_[ring]++ % released_[ring].size()] = object.handle;
  for (Object* holder : {object.parent.get(), static_cast<Object*>(object.context.get())}) {
    if (holder == nullptr) continue;
    --holder->dependents;
    remove_if_unused(*holder);
  }
}

}  // namespace clfit::layer
