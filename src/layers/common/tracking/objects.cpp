#include "layers/common/tracking/objects.hpp"

#include <algorithm>

namespace clfit::layer {

const char* noun_of(Kind kind) {
  constexpr std::array nouns{"context", "command queue", "buffer", "sampler", "program", "kernel", "event"};
  return nouns.at(static_cast<std::size_t>(kind));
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
