#include "clfit/profile.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <array>
#include <utility>

#include "base/opencl_names.hpp"
#include "base/text.hpp"
#include "io/file/input.hpp"
#include "io/json/strict_json.hpp"
#include "io/json/writer.hpp"

namespace clfit {
namespace {

using io::JsonValue;

constexpr int profile_version = 1;

constexpr std::array profile_texts{
    std::pair{"name", &DeviceInfo::name},
    std::pair{"vendor", &DeviceInfo::vendor},
    std::pair{"platform", &DeviceInfo::platform},
    std::pair{"opencl_version", &DeviceInfo::version},
    std::pair{"driver_version", &DeviceInfo::driver_version},
};
constexpr std::array profile_numbers{
    std::pair{"memory_bytes", &Limits::memory_bytes},
    std::pair{"max_alloc_bytes", &Limits::max_alloc_bytes},
    std::pair{"alignment_bytes", &Limits::alignment_bytes},
    std::pair{"local_memory_bytes", &Limits::local_memory_bytes},
    std::pair{"constant_buffer_bytes", &Limits::constant_buffer_bytes},
    std::pair{"max_constant_args", &Limits::max_constant_args},
    std::pair{"max_parameter_bytes", &Limits::max_parameter_bytes},
    std::pair{"max_work_group_items", &Limits::max_work_group_items},
    std::pair{"compute_units", &Limits::compute_units},
    std::pair{"address_bits", &Limits::address_bits},
};
constexpr std::array profile_flags{
    std::pair{"has_f64", &Limits::has_f64},
    std::pair{"shares_host_memory", &Limits::shares_host_memory},
};

struct ProfileReader {
  io::Place place;

  [[noreturn]] void reject(const std::string& cause) const {
    io::refuse_at(place, FindingId::bad_profile, cause,
                  "write a profile with profile_json() on the device's machine, and edit only its values.");
  }

  [[nodiscard]] DeviceInfo device(const JsonValue& entry) const {
    DeviceInfo info;
    for (const auto& [key, member] : profile_texts) {
      if (entry.contains(key)) info.*member = value(entry, key, &JsonValue::is_string, "text");
    }
    for (const auto& [key, member] : profile_numbers) {
      info.limits.*member = value(entry, key, &JsonValue::is_number_unsigned, "a whole number");
    }
    for (const auto& [key, member] : profile_flags) {
      info.limits.*member = value(entry, key, &JsonValue::is_boolean, "true or false");
    }
    if (info.limits.alignment_bytes == 0 || info.limits.max_work_group_items == 0) {
      reject("\"alignment_bytes\" and \"max_work_group_items\" must be at least 1");
    }
    const JsonValue& sizes = value(entry, "max_work_item_sizes", &JsonValue::is_array, "a list");
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (axis >= sizes.size() || !sizes[axis].is_number_unsigned() || sizes[axis] == 0) {
        reject("\"max_work_item_sizes\" must list three whole numbers of at least 1");
      }
      info.limits.max_work_item_sizes.at(axis) = sizes[axis];
    }
    const std::string type_name = value(entry, "type", &JsonValue::is_string, "text");
    const std::optional<DeviceType> type = device_type_named(lower_case(type_name));
    if (!type) reject("\"type\" must be cpu, gpu, accelerator or custom, not " + io::excerpt(type_name));
    info.type = *type;
    return info;
  }

  [[nodiscard]] const JsonValue& value(const JsonValue& object, const char* key,
                                       bool (JsonValue::*has_type)() const noexcept,
                                       std::string_view type) const {
    if (!object.contains(key)) reject(fmt::format("\"{}\" is missing", key));
    if (!(object[key].*has_type)()) reject(fmt::format("\"{}\" must be {}", key, type));
    return object[key];
  }
};

}  // namespace

std::string profile_json(std::span<const DeviceInfo> devices) {
  auto entries = JsonValue::array();
  for (const DeviceInfo& device : devices) {
    JsonValue& entry = entries.emplace_back(JsonValue{{"index", entries.size()}});
    for (const auto& [key, member] : profile_texts) entry[key] = device.*member;
    entry["type"] = to_string(device.type);
    for (const auto& [key, member] : profile_numbers) entry[key] = device.limits.*member;
    entry["max_work_item_sizes"] = device.limits.max_work_item_sizes;
    for (const auto& [key, member] : profile_flags) entry[key] = device.limits.*member;
  }
  const JsonValue profile{{"format", "clfit-profile"}, {"version", profile_version}, {"devices", entries}};
  return io::json_document(profile);
}

std::vector<DeviceInfo> read_profile(const std::filesystem::path& path) {
  const ProfileReader reader{{path.string()}};
  const JsonValue profile =
      io::parse_strict_json(reader.place, io::Input(path).contents(io::most_json_bytes).view,
                            FindingId::bad_profile, "profile_json() writes a profile.");
  const std::uint64_t version =
      reader.value(profile, "version", &JsonValue::is_number_unsigned, "a whole number");
  if (version != profile_version) {
    reader.reject(
        fmt::format("it has version {}, and this clfit reads version {}", version, profile_version));
  }
  std::vector<DeviceInfo> devices;
  for (const JsonValue& entry : reader.value(profile, "devices", &JsonValue::is_array, "a list")) {
    devices.push_back(reader.device(entry));
  }
  if (devices.empty()) reader.reject("it lists no device");
  return devices;
}

}  // namespace clfit
