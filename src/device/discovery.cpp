#include "device/discovery.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <iterator>
#include <mutex>

#include "base/error.hpp"
#include "base/opencl_names.hpp"
#include "base/text.hpp"
#include "clfit/profile.hpp"
#include "device/quirks.hpp"

namespace clfit::device {
namespace {

/// Asks a clGet...IDs function for its count, and then for its list. That is empty if either call fails.
template <class Id, class Query, class... Arguments>
std::vector<Id> list_ids(Query query, Arguments... arguments) {
  cl_uint count = 0;
  if (query(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  return query(arguments..., count, ids.data(), nullptr) == CL_SUCCESS ? ids : std::vector<Id>();
}

std::vector<cl_device_id> devices_of(cl_platform_id platform) {
  // "All" leaves out custom devices. Platforms before OpenCL 1.2 reject their bit, and XRT also prints an
  // error.
  const std::string version = info_of(platform).text(CL_PLATFORM_VERSION);
  const bool is_old = version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1");
  constexpr cl_device_type every_type =
      CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
  std::vector<cl_device_id> ids;
  if (!is_old) ids = list_ids<cl_device_id>(driver.clGetDeviceIDs, platform, every_type);
  return ids.empty() ? list_ids<cl_device_id>(driver.clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL) : ids;
}

bool is_preferred(const DeviceInfo& device) {
  return device.type == DeviceType::gpu || device.type == DeviceType::accelerator;
}

/// Ranks devices by their likely speed, for use before any has been measured.
std::uint64_t strength_of(const DeviceInfo& device) {
  constexpr std::uint64_t beyond_any_cpu = 1U << 20U;
  return (is_preferred(device) ? beyond_any_cpu : 0) + device.limits.compute_units;
}

bool matches(const DeviceInfo& device, std::size_t index, const std::string& wanted) {
  if (wanted.empty()) return is_preferred(device);
  if (wanted.find_first_not_of("0123456789") == std::string::npos) return wanted == std::to_string(index);
  if (const auto type = device_type_named(wanted)) return device.type == *type;
  return lower_case(fmt::format("{}\n{}\n{}", device.name, device.platform, runtime_short_name(device)))
             .find(wanted) != std::string::npos;
}

[[noreturn]] void refuse_selector(std::span<const DeviceInfo> devices, std::string_view entry,
                                  std::string_view subject) {
  std::vector<std::string> choices;
  choices.reserve(devices.size());
  for (std::size_t index = 0; index < devices.size(); ++index) {
    choices.push_back(fmt::format("{} ({}, {})", index, devices[index].name, to_string(devices[index].type)));
  }
  refuse(FindingId::no_device, fmt::format("{} matches \"{}\".", subject, entry),
         fmt::format("choose by index, type or name from: {}.", fmt::join(choices, ", ")));
}

}  // namespace

std::vector<cl_device_id> find_devices() {
  // PoCL sets its devices up during the first query, and reports none to a second thread meanwhile.
  static std::mutex first_query;
  const std::lock_guard lock(first_query);
  std::vector<cl_device_id> found;
  for (cl_platform_id platform : list_ids<cl_platform_id>(driver.clGetPlatformIDs))
    std::ranges::copy(devices_of(platform), std::back_inserter(found));
  return found;
}

DeviceInfo describe_device(cl_device_id id) {
  DeviceInfo info = query_device(id);
  if (quirks_of(info, "").claims_host_memory) info.limits.shares_host_memory = false;
  return info;
}

std::string selector_or_default(const std::string& selector) {
  const char* from_environment = std::getenv("CLFIT_DEVICE");
  return selector.empty() && from_environment != nullptr ? from_environment : selector;
}

std::vector<std::size_t> matching_devices(std::span<const DeviceInfo> devices, std::string_view selector) {
  const std::string wanted = lower_case(trimmed(selector));
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < devices.size(); ++index) {
    if (wanted == "all" || matches(devices[index], index, wanted)) found.push_back(index);
  }
  if (found.empty() && wanted.empty()) return matching_devices(devices, "all");
  return found;
}

std::vector<std::size_t> select_devices(std::span<const DeviceInfo> devices, std::string_view selector) {
  if (devices.empty()) {
    refuse(FindingId::no_device, "no OpenCL device was found.",
           "install your device's OpenCL driver, or pocl-opencl-icd to run on the CPU; if OCL_ICD_VENDORS is "
           "set, check what it points to.");
  }
  // A name may have a comma in it.
  std::vector<std::size_t> chosen = matching_devices(devices, selector);
  if (lower_case(trimmed(selector)) != "all" && !chosen.empty()) return {chosen.front()};
  for (std::size_t begin = chosen.empty() ? 0 : selector.size() + 1; begin <= selector.size();) {
    const std::string_view entry = selector.substr(begin, selector.find(',', begin) - begin);
    begin += entry.size() + 1;
    std::vector<std::size_t> free = matching_devices(devices, entry);
    if (free.empty() || trimmed(entry).empty()) refuse_selector(devices, entry, "no OpenCL device");
    std::erase_if(free, [&](std::size_t index) { return std::ranges::count(chosen, index) > 0; });
    if (free.empty()) refuse_selector(devices, entry, "no further OpenCL device");
    chosen.insert(chosen.end(), free.begin(),
                  lower_case(trimmed(entry)) == "all" ? free.end() : free.begin() + 1);
  }
  std::ranges::stable_sort(chosen, std::greater(),
                           [&](std::size_t index) { return strength_of(devices[index]); });
  return chosen;
}

}  // namespace clfit::device

std::size_t clfit::select_device(std::span<const DeviceInfo> devices, std::string_view selector) {
  return device::select_devices(devices, selector).front();
}
