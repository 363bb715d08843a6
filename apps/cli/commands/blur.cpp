#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <memory>

#include "clfit/blur.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job/runner.hpp"
#include "cli/printing.hpp"

namespace clfit::cli {
namespace {

struct BlurFlags {
  std::string input_path;
  std::string output_path;
  std::optional<std::string> sigma;
  std::optional<std::string> sigma_x;
  std::optional<std::string> sigma_y;
  std::string border = "reflect";
  std::string last_axis;
  JobFlags job;
};

/// An axis without a sigma of its own takes the shared one, or is left alone.
double sigma_of(const std::optional<std::string>& own, const std::optional<std::string>& shared) {
  const std::string given = own.value_or(shared.value_or("0"));
  const std::size_t first = std::min(given.find_first_not_of(" \t\r\n+"), given.size());
  const char* const end = given.data() + std::max(first, given.find_last_not_of(" \t\r\n") + 1);
  double sigma = 0;
  const auto [rest, status] = std::from_chars(given.data() + first, end, sigma);
  if (status == std::errc{} && rest == end) return sigma;
  reject(FindingId::bad_filter, fmt::format("sigma is \"{}\", which is not one number of pixels.", given),
         "write it like 2 or 1.5; for one on each axis, give --sigma-x and --sigma-y.");
}

void blur_file(const BlurFlags& flags) {
  const auto border = std::ranges::find(border_names, flags.border) - border_names.begin();
  const Gaussian gaussian{sigma_of(flags.sigma_x, flags.sigma), sigma_of(flags.sigma_y, flags.sigma),
                          static_cast<Border>(border)};
  const LastAxis last_axis = flags.last_axis.empty()         ? LastAxis::by_shape
                             : flags.last_axis == "channels" ? LastAxis::channels
                                                             : LastAxis::columns;
  check_outputs(flags.job, {flags.output_path}, InPlace::any_file);
  JobRunner runner(flags.job);
  runner.run(blur_file_job(runner.engine(), flags.input_path, flags.output_path, gaussian, {last_axis}));
}

}  // namespace

void add_blur_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("blur", "Blur an image of any size with a Gaussian");
  const auto flags = std::make_shared<BlurFlags>();
  add_option(*command, "IMAGE", "FILE", flags->input_path, "PNG, TIFF, JPEG, PGM, PPM or .npy")->required();
  add_option(*command, "-o,--output", "FILE", flags->output_path,
             "The result, in the format that its extension names");
  add_option(*command, "--sigma", "S", flags->sigma, "The standard deviation in pixels, up to 1000");
  add_option(*command, "--sigma-x", "S", flags->sigma_x,
             "The standard deviation along x; 0 for no blur along x");
  add_option(*command, "--sigma-y", "S", flags->sigma_y, "The standard deviation along y");
  command
      ->add_option("--border", flags->border, "What lies beyond the edges, as in SciPy; reflect if left out")
      ->transform(CLI::IsMember(std::vector<std::string>(border_names.begin(), border_names.end()),
                                CLI::ignore_case));
  command
      ->add_option("--last-axis", flags->last_axis,
                   "What the last axis of a .npy with three or more is, if its shape does not show it")
      ->transform(CLI::IsMember({"channels", "columns"}, CLI::ignore_case));
  add_job_flags(*command, flags->job);
  command->callback([flags] {
    if (!flags->sigma && !flags->sigma_x && !flags->sigma_y) throw CLI::RequiredError("--sigma");
    if (flags->output_path.empty() && !flags->job.plan_only) throw CLI::RequiredError("-o");
    blur_file(*flags);
  });
}

}  // namespace clfit::cli
