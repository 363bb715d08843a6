// Moves structs between two layouts, matching their fields by name.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "launch/arguments/binder.hpp"
#include "rules/layout.hpp"

namespace clfit::launch {
namespace {

/// A field as NumPy would hold it: scalars, with the lanes of a vector as a last axis.
struct ScalarForm {
  TypeKind kind;
  std::vector<std::size_t> shape;

  bool operator==(const ScalarForm&) const = default;
};

ScalarForm scalar_form(const Field& field) {
  ScalarForm form{field.type.kind, field.shape};
  if (is_complex(form.kind)) {
    form.kind = part_kind(form.kind);
    form.shape.push_back(2);
  }
  if (field.type.lanes > 1) form.shape.push_back(field.type.lanes);
  return form;
}

std::string spelled(const Field& field) { return opencl_name(field.type) + rules::extents_of(field); }

class Repacking {
 public:
  Repacking(const ElementType& host, const ElementType& device, const std::string& what)
      : what_(what), host_bytes_(host.size_bytes), device_bytes_(device.size_bytes) {
    match_fields(host, device, {}, "");
  }

  /// Whether the two layouts are the same, so that copying the bytes is enough.
  [[nodiscard]] bool is_plain_copy() const {
    // With any padding, a kernel that stores whole structs could overwrite a field that only the host has.
    return host_bytes_ == device_bytes_ && moves_.size() == 1 && moves_.front().size_bytes == host_bytes_;
  }

  /// The span holds whole structs, and `host` points to as many. The device's padding becomes zeros.
  void to_device(const std::byte* host, std::span<std::byte> device) const {
    std::fill(device.begin(), device.end(), std::byte{0});
    for (std::size_t at = 0; at < device.size(); at += device_bytes_, host += host_bytes_) {
      for (const Move& move : moves_)
        std::memcpy(&device[at + move.device_offset_bytes], host + move.host_offset_bytes, move.size_bytes);
    }
  }

  void to_host(std::span<const std::byte> device, std::byte* host) const {
    for (std::size_t at = 0; at < device.size(); at += device_bytes_, host += host_bytes_) {
      for (const Move& move : moves_)
        std::memcpy(host + move.host_offset_bytes, &device[at + move.device_offset_bytes], move.size_bytes);
    }
  }

 private:
  struct Move {
    std::size_t host_offset_bytes;
    std::size_t device_offset_bytes;
    std::size_t size_bytes;
  };

  void match_fields(const ElementType& host, const ElementType& device, const Move& place,
                    const std::string& path) {
    for (const Field& wanted : device.fields) {
      const auto given = std::ranges::find(host.fields, wanted.name, &Field::name);
      if (given == host.fields.end()) {
        std::vector<std::string> names;
        names.reserve(host.fields.size());
        for (const Field& field : host.fields) names.push_back(path + field.name);
        refuse(
            FindingId::layout_mismatch,
            fmt::format("{} has a field \"{}{}\" of type {}, which is missing from the data. That has: {}.",
                        what_, path, wanted.name, spelled(wanted), fmt::join(names, ", ")),
            "add the field, or rename one: fields are matched by name.");
      }
      match_field(
          *given, wanted,
          {place.host_offset_bytes + given->offset_bytes, place.device_offset_bytes + wanted.offset_bytes},
          path + wanted.name);
    }
  }

  void match_field(const Field& host, const Field& device, Move place, const std::string& path) {
    const std::size_t count = element_count_of(device);
    const std::size_t host_element_bytes = size_bytes_of(host) / std::max<std::size_t>(count, 1);
    ScalarForm given = scalar_form(host);
    const ScalarForm wanted = scalar_form(device);
    // A float3 may come with or without its fourth lane; a flag may be a bool or a byte; a union is any
    // bytes.
    if (device.type.lanes == 3 && !given.shape.empty() && given.shape.back() == 4) given.shape.back() = 3;
    if (given.kind == TypeKind::boolean && scalar_bytes(wanted.kind) == 1) given.kind = wanted.kind;
    if (given != wanted &&
        (wanted.kind != TypeKind::opaque || host_element_bytes != device.type.size_bytes)) {
      refuse(FindingId::layout_mismatch,
             fmt::format("field \"{}\" of {} has type {}, but the data holds {}.", path, what_,
                         spelled(device), spelled(host)),
             fmt::format("save the field as {}, or change the kernel's struct.", spelled(device)));
    }
    for (std::size_t element = 0; element < count; ++element) {
      if (wanted.kind == TypeKind::record) {
        match_fields(host.type, device.type, place, path + ".");
      } else {
        add({place.host_offset_bytes, place.device_offset_bytes, host_element_bytes});
      }
      place.host_offset_bytes += host_element_bytes;
      place.device_offset_bytes += device.type.size_bytes;
    }
  }

  void add(const Move& move) {
    Move* last = moves_.empty() ? nullptr : &moves_.back();
    if (last != nullptr && last->host_offset_bytes + last->size_bytes == move.host_offset_bytes &&
        last->device_offset_bytes + last->size_bytes == move.device_offset_bytes) {
      last->size_bytes += move.size_bytes;
    } else {
      moves_.push_back(move);
    }
  }

  std::string what_;
  std::size_t host_bytes_;
  std::size_t device_bytes_;
  std::vector<Move> moves_;
};

}  // namespace

std::vector<std::byte> repacked_value(const detail::ArgumentData& value, const ElementType& device_type,
                                      const std::string& what) {
  std::vector<std::byte> bytes(device_type.size_bytes);
  Repacking(value.type, device_type, what).to_device(value.bytes.data(), bytes);
  return bytes;
}

void repack_elements(ArraySource& source, const ElementType& host_type, const std::string& what) {
  const Repacking repacking(host_type, source.type, what);
  if (repacking.is_plain_copy()) return;
  const auto host_at = [host = source.binding.host, host_bytes = host_type.size_bytes,
                        device_bytes = source.type.size_bytes](std::uint64_t offset_bytes) {
    return host + offset_bytes / device_bytes * host_bytes;
  };
  source.binding.host = nullptr;
  source.read = [=](const Box&, std::uint64_t offset_bytes, std::span<std::byte> to) {
    repacking.to_device(host_at(offset_bytes), to);
  };
  source.write = [=](const Box&, std::uint64_t offset_bytes, std::span<const std::byte> from,
                     const exec::Store& store) {
    if (const auto* locator = store.target<WindowLocator>()) return locator->note(offset_bytes, from);
    // Fields that only the host has keep their values.
    std::vector<std::byte> elements(host_at(offset_bytes), host_at(offset_bytes + from.size()));
    repacking.to_host(from, elements.data());
    store(host_at(offset_bytes), elements);
  };
}

}  // namespace clfit::launch
