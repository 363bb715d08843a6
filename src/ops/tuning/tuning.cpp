#include "ops/tuning/tuning.hpp"

#include <fmt/format.h>

#include <fstream>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "exec/engine_state.hpp"
#include "exec/threads.hpp"

namespace clfit::ops {
namespace {

const TuningTable& default_tuning() {
  static const TuningTable table = parse_tuning_table(
#include "tuning_defaults.txt.inc"
      , "the built-in table");
  return table;
}

Target query_target(const device::Device& device) {
  const auto number = [&](cl_device_info name) {
    return device::info_of(device.id).require<cl_uint>(name, "query a device");
  };
  Target target{device.info, "", sizeof(float) * number(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)};
  if (target.is_cpu()) {
    target.architecture = fmt::format("{}-bit", 8 * target.native_vector_bytes);
  } else if (device.quirks.compiles_ptx) {
    target.architecture = fmt::format("sm_{}{}", number(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV),
                                      number(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
  }
  return target;
}

bool is_accepted(const Tunable& tunable, const Parameters& parameters, TypeKind kind, const Target& target) {
  const auto is_on = [&](const Tunable::Axis& axis) {
    const auto given = parameters.find(axis.name);
    return given != parameters.end() && std::ranges::binary_search(axis.values, given->second);
  };
  return parameters.size() == tunable.axes.size() && std::ranges::all_of(tunable.axes, is_on) &&
         tunable.suits(parameters, kind, target);
}

}  // namespace

TuningTable read_tuning_file(const std::filesystem::path& path) {
  constexpr std::uint64_t most_bytes = 1_MiB;
  std::error_code error;
  if (!std::filesystem::exists(path, error)) return {};
  const std::uint64_t size_bytes = std::filesystem::file_size(path, error);
  std::string text(error || size_bytes > most_bytes ? 0 : size_bytes, '\0');
  if (text.size() != size_bytes ||
      !std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text))) {
    refuse(FindingId::bad_tuning_file,
           fmt::format("{} is not a readable file of at most {}.", path.string(), format_bytes(most_bytes)),
           "check its permissions, or name another file in CLFIT_TUNING_FILE.");
  }
  return parse_tuning_table(text, path.string());
}

std::string device_section(const DeviceInfo& device) {
  std::string name = device.name;
  std::ranges::replace_if(
      name, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
  return "device " + name;
}

std::string entry_name(const Tunable& tunable, TypeKind kind) { return tunable.name + " " + kind_name(kind); }

Tuning& Tuning::of(detail::DeviceState& engine) { return engine.attachment<Tuning>(); }

Tuning::Tuning(detail::DeviceState& engine)
    : Tuning(exec::within_timeout(
          engine.options.timeout_seconds, "describe itself",
          [device = engine.device] { return query_target(device); }, [&] { engine.mutex.abandon(); })) {}

Tuning::Tuning(Target target) : target_(std::move(target)) {
  try {
    TuningTable table = read_tuning_file(path_);
    own_ = table[device_section(target_.info)];
    for (const auto& [section, entries] : table) {
      if (section.starts_with("device ")) continue;
      warnings_.push_back(make_finding(
          FindingId::bad_tuning_file, Severity::warning,
          fmt::format("{}: the section [{}] names no device, so it is not used.", path_.string(), section),
          fmt::format("put its entries under [{}].", device_section(target_.info))));
    }
  } catch (const Error& error) {
    Finding& warning = warnings_.emplace_back(error.finding());
    warning.severity = Severity::warning;
    warning.message += " The default parameters are used.";
  }
}

const std::optional<Parameters>& Tuning::parameters(const Tunable& tunable, TypeKind kind) {
  const std::pair key{&tunable, kind};
  if (!chosen_.contains(key)) chosen_[key] = choose(tunable, kind);
  return chosen_[key];
}

std::optional<Parameters> Tuning::choose(const Tunable& tunable, TypeKind kind) {
  const std::string name = entry_name(tunable, kind);
  if (const auto own = own_.find(name); own != own_.end()) {
    if (is_accepted(tunable, own->second, kind, target_)) return own->second;
    warnings_.push_back(
        make_finding(FindingId::bad_tuning_file, Severity::warning,
                     fmt::format("{}: the parameters of \"{}\" are incomplete or do not suit {}. The default "
                                 "ones are used.",
                                 path_.string(), name, target_.info.name),
                     "tune the kernel again, or delete the entry."));
  }
  const std::string type = target_.is_cpu() ? "cpu" : "gpu";
  for (const std::string& section_name : {type + " " + target_.architecture, type}) {
    const auto section = default_tuning().find(section_name);
    if (section == default_tuning().end()) continue;
    const auto entry = section->second.find(name);
    if (entry != section->second.end() && is_accepted(tunable, entry->second, kind, target_))
      return entry->second;
  }
  return std::nullopt;
}

void Tuning::set(const Tunable& tunable, TypeKind kind, Parameters parameters) {
  own_[entry_name(tunable, kind)] = std::move(parameters);
  chosen_.erase({&tunable, kind});
}

void Tuning::add_warnings(Report& report) {
  for (Finding& warning : std::exchange(warnings_, {})) report.warnings.push_back(std::move(warning));
}

Target target_of(const Engine& engine) {
  const std::lock_guard lock(device_state(engine).mutex);
  return Tuning::of(device_state(engine)).target();
}

}  // namespace clfit::ops
