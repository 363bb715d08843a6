#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "clfit/engine.hpp"
#include "clfit/profile.hpp"
#include "cli/commands/commands.hpp"
#include "cli/printing.hpp"

namespace clfit::cli {
namespace {

std::string device_table(const DeviceInfo& device) {
  const Limits& limits = device.limits;
  const std::vector<std::pair<const char*, std::string>> rows{
      {"platform", fmt::format("{}, driver {}", device.platform, device.driver_version)},
      {"version", device.version},
      {"type", fmt::format("{}, {} compute units", to_string(device.type), limits.compute_units)},
      {"memory",
       format_bytes(limits.memory_bytes) + (limits.shares_host_memory ? ", shared with the host" : "")},
      {"largest buffer", format_bytes(limits.max_alloc_bytes)},
      {"buffer alignment", format_bytes(limits.alignment_bytes)},
      {"work-group", fmt::format("{} work-items, and at most {}", limits.max_work_group_items,
                                 fmt::join(limits.max_work_item_sizes, " x "))},
      {"local memory", format_bytes(limits.local_memory_bytes)},
      {"constant buffers",
       fmt::format("{} of {}", limits.max_constant_args, format_bytes(limits.constant_buffer_bytes))},
      {"kernel arguments",
       fmt::format("{} bytes, or {} pointers", limits.max_parameter_bytes,
                   limits.max_parameter_bytes * 8 / std::max<std::uint64_t>(limits.address_bits, 8))},
      {"f64", limits.has_f64 ? "yes" : "no"},
  };
  std::string text;
  for (const auto& [label, value] : rows) text += fmt::format("   {:<18}{}\n", label, value);
  return text;
}

void list_devices(bool as_json) {
  const std::vector<DeviceInfo> found = devices();
  const std::size_t default_index = select_device(found);
  if (as_json) return print_result(profile_json(found));
  for (std::size_t index = 0; index < found.size(); ++index) {
    print_result(fmt::format("{}{}  {}{}\n{}", index > 0 ? "\n" : "", index, found[index].name,
                             index == default_index ? "  (default)" : "", device_table(found[index])));
  }
}

}  // namespace

void add_devices_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("devices", "List the OpenCL devices and the limits that matter");
  const auto as_json = std::make_shared<bool>(false);
  command->add_flag("--json", *as_json, "Print a profile, which other commands can read");
  command->callback([as_json] { list_devices(*as_json); });
}

}  // namespace clfit::cli
