// A program under `clfit check`, beside the same program unchecked and under Oclgrind.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <sstream>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "bench/suites.hpp"
#include "clfit/profile.hpp"
#include "device/discovery.hpp"
#include "process/exec.hpp"

namespace clfit::bench {
namespace {

using Words = std::vector<std::string>;

/// From before any OpenCL call: CUDA's loader cuts OCL_ICD_FILENAMES short in place, which would hide all
/// platforms but the first from a child.
const Words first_variables = [] {
  Words variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return variables;
}();

struct WorkloadRun {
  double process_seconds = 0;
  double launches_seconds = 0;
  double error = 0;
};

std::string beside_this_program(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

WorkloadRun run_workload(Words command, const Words& device, const Words& work) {
  command.push_back(beside_this_program("clfit-bench-workload"));
  for (const Words* words : {&device, &work}) command.insert(command.end(), words->begin(), words->end());
  WorkloadRun run;
  std::stringstream output;
  run.process_seconds = seconds_of([&] { output << process::output_of(command, first_variables); });
  output >> run.launches_seconds >> run.error;
  // A run in which the layer did not load would be fast for nothing.
  const bool is_checked = command[0].ends_with("/clfit");
  if (!output || (is_checked && output.str().find("\"findings\": []") == std::string::npos)) {
    throw Error(
        {"benchmark-failed", Severity::error, fmt::format("{} did not run cleanly.", fmt::join(command, " ")),
         "run it by hand to see why."},
        Error::Stage::running);
  }
  return run;
}

/// Its platform's index, and its own there.
Words place_of(cl_device_id id) {
  cl_uint count = 0;
  clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  clGetPlatformIDs(count, platforms.data(), nullptr);
  for (std::size_t platform = 0; platform < platforms.size(); ++platform) {
    std::vector<cl_device_id> ids(64);
    clGetDeviceIDs(platforms[platform], CL_DEVICE_TYPE_ALL, ids.size(), ids.data(), nullptr);
    const auto found = std::find(ids.begin(), ids.end(), id);
    if (found != ids.end()) return {std::to_string(platform), std::to_string(found - ids.begin())};
  }
  refuse(FindingId::no_device, "the check suite needs a device that compiles source.",
         "choose another with --device.");
}

}  // namespace

void run_check_suite(const Settings& settings, Results& results) {
  const std::vector<cl_device_id> ids = device::find_devices();
  std::vector<DeviceInfo> infos(ids.size());
  std::transform(ids.begin(), ids.end(), infos.begin(), device::describe_device);
  const std::size_t chosen = select_device(infos, settings.device);
  const Words place = place_of(ids[chosen]);
  const Words checked{beside_this_program("clfit"), "check", "--json", "/dev/stdout", "--"};
  const auto side = [&](double full) {
    return std::to_string(round_up(std::lround(full * std::cbrt(settings.scale)), 16));
  };

  // The two take turns, and each keeps its best time.
  const auto compare = [&](std::string name, const Words& work, double WorkloadRun::*seconds,
                           long count = 1) {
    constexpr int rounds = 8;
    Row row{std::move(name), infos[chosen].name, "unchecked", INFINITY, INFINITY};
    for (int round = 0; round < rounds; ++round) {
      const WorkloadRun run = run_workload(checked, place, work);
      row.error = run.error;
      row.clfit_seconds = std::min(row.clfit_seconds, run.*seconds / static_cast<double>(count));
      row.peer_seconds =
          std::min(row.peer_seconds, run_workload({}, place, work).*seconds / static_cast<double>(count));
    }
    return row;
  };
  const auto whole_process = &WorkloadRun::process_seconds;

  const std::string large = side(infos[chosen].type == DeviceType::cpu ? 512 : 4096);
  Row row = compare(fmt::format("f32 {} gemm, kernel-bound", large), {"gemm", large, "4"}, whole_process);
  row.note = fmt::format("{:.3f}x the time of the whole process", row.clfit_seconds / row.peer_seconds);
  results.add(row);

  const long count = std::max(1000L, std::lround(20'000 * settings.scale));
  for (const char* kind : {"same", "new-value", "new-range"}) {
    row = compare(fmt::format("f32 64 launch, {}", kind), {kind, "65536", std::to_string(count)},
                  &WorkloadRun::launches_seconds, count);
    row.note = fmt::format("{:+.2f} us a launch", (row.clfit_seconds - row.peer_seconds) * 1e6);
    results.add(row);
  }

  if (process::output_of({"oclgrind", "--version"}, {}).empty()) {
    fmt::print(stderr, "left out the peer oclgrind: its command was not found\n");
    return;
  }
  const std::string small = side(256);
  const Words work{"gemm", small, "1"};
  row = compare(fmt::format("f32 {} gemm, one launch", small), work, whole_process);
  results.add(row);
  row.peer = "oclgrind";
  row.peer_seconds = run_workload({"oclgrind"}, {"0", "0"}, work).process_seconds;
  row.note = "Oclgrind run once";
  results.add(row);
}

}  // namespace clfit::bench
