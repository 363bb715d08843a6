#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <memory>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "checkpoint/output_set.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job.hpp"
#include "io/file/error.hpp"
#include "io/file/scratch.hpp"
#include "io/image/image.hpp"
#include "io/image/side_files.hpp"
#include "ops/blur/filter.hpp"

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

/// In the order of Border.
constexpr std::array<const char*, 5> border_names{"reflect", "mirror", "nearest", "wrap", "constant"};

/// An axis without a sigma of its own takes the shared one, or is left alone.
double sigma_of(const std::optional<std::string>& own, const std::optional<std::string>& shared) {
  const std::string given = own.value_or(shared.value_or("0"));
  std::string_view text = trimmed(given);
  if (text.starts_with('+')) text.remove_prefix(1);
  double sigma = 0;
  const auto [rest, status] = std::from_chars(text.data(), text.data() + text.size(), sigma);
  if (status == std::errc{} && rest == text.data() + text.size()) return sigma;
  refuse(FindingId::bad_filter,
         fmt::format("sigma is {}, which is not one number of pixels.", io::excerpt(given)),
         "write it like 2 or 1.5; for one on each axis, give --sigma-x and --sigma-y.");
}

ops::PixelFormat pixels_of(const io::PageInfo& page) {
  const bool is_weighted = page.alpha == io::Alpha::straight;
  return {page.kind, page.channels, is_weighted ? std::optional(page.alpha_channel) : std::nullopt,
          page.no_data, page.has_mask};
}

/// Empty if all samples count alike.
std::string describe_weights(const ops::PixelFormat& pixels) {
  return (pixels.alpha_channel ? fmt::format(", alpha {}", *pixels.alpha_channel) : "") +
         (pixels.no_data ? fmt::format(", no-data {:a}", *pixels.no_data) : "") +
         (pixels.has_mask ? ", mask" : "");
}

/// An overview or a thumbnail gets the sigma that makes it look as its page will.
ops::ImageStack stack_of(const std::vector<io::PageInfo>& pages, const Gaussian& gaussian) {
  ops::ImageStack stack;
  using Sigmas = std::array<double, 2>;
  std::map<std::pair<std::string, Sigmas>, std::size_t> known_formats;
  for (const io::PageInfo& page : pages) {
    const auto [across, down] = page.reduction.value_or(Sigmas{1, 1});
    const Sigmas sigmas{gaussian.sigma_x * across, gaussian.sigma_y * down};
    const ops::PixelFormat pixels = pixels_of(page);
    const auto [format, is_new] = known_formats.try_emplace(
        {io::describe(page) + describe_weights(pixels), sigmas}, stack.formats.size());
    if (is_new) {
      stack.formats.push_back(
          {page.rows, page.columns, pixels, detail::separable_form({sigmas[0], sigmas[1], gaussian.border})});
    }
    stack.pages.push_back(format->second);
  }
  return stack;
}

/// All rows of all pages in one piece, for slices that come in any order.
class WholeImage {
 public:
  WholeImage(io::ImageReader& input, const std::string& path) : rows_(input.mapped_rows()) {
    for (const io::PageInfo& page : input.pages())
      size_bytes_ = saturating_add(size_bytes_, page.size_bytes());
    if (rows_ != nullptr) return;
    scratch_ = io::map_scratch(path, size_bytes_);
    auto* to = static_cast<std::byte*>(scratch_.get());
    rows_ = to;
    for (std::size_t page = 0; page < input.pages().size(); to += input.pages()[page++].size_bytes())
      input.read(page, {0, input.pages()[page].rows}, to);
  }

  [[nodiscard]] std::span<const std::byte> bytes() const { return {rows_, size_bytes_}; }

 private:
  const std::byte* rows_;
  std::size_t size_bytes_ = 0;
  std::shared_ptr<void> scratch_;
};

/// What a warning would say is left behind must not be the only copy.
void refuse_loss_in_place(const BlurFlags& flags, const std::vector<Finding>& losses) {
  if (std::error_code ignored;
      losses.empty() || !std::filesystem::equivalent(flags.input_path, flags.output_path, ignored))
    return;
  refuse(FindingId::format_cannot_hold,
         losses.front().message + " The output would replace the input, and so lose that.",
         "give the output another name.");
}

void blur_file(const BlurFlags& flags) {
  const auto border =
      std::find(border_names.begin(), border_names.end(), flags.border) - border_names.begin();
  const Gaussian gaussian{sigma_of(flags.sigma_x, flags.sigma), sigma_of(flags.sigma_y, flags.sigma),
                          static_cast<Border>(border)};
  // A bad sigma is refused before any file is read.
  std::ignore = detail::separable_form(gaussian);
  check_outputs(flags.job, {flags.output_path}, InPlace::any_file);
  JobRunner runner(flags.job);
  const io::LastAxis last_axis = flags.last_axis.empty()         ? io::LastAxis::by_shape
                                 : flags.last_axis == "channels" ? io::LastAxis::channels
                                                                 : io::LastAxis::columns;
  const std::unique_ptr<io::ImageReader> input = io::open_image(flags.input_path, last_axis);
  if (!flags.output_path.empty()) io::prepare_for_output(flags.output_path, *input);
  const std::vector<io::PageInfo>& pages = input->pages();
  const std::vector<Finding> side_files = io::check_side_files(
      flags.input_path, flags.output_path, pages.front().no_data || pages.front().has_mask);
  const ops::ImageStack stack = stack_of(pages, gaussian);
  const ops::ImageFilter filter(runner.engine(), stack);
  if (flags.job.plan_only) return runner.run(filter.job(ops::RowStream{}), {});

  io::ImageOutput output(flags.output_path, *input);
  std::vector<Finding> losses = input->warnings();
  losses.insert(losses.end(), output.warnings().begin(), output.warnings().end());
  refuse_loss_in_place(flags, losses);
  losses.insert(losses.end(), side_files.begin(), side_files.end());
  const std::string what = io::describe(pages.front()) +
                           (pages.size() > 1 ? " and " + counted(pages.size() - 1, "further page") : "");
  double pixel_count = 0;
  for (const io::PageInfo& page : pages) pixel_count += static_cast<double>(page.rows * page.columns);
  runner.warn(losses);
  detail::OutputSet& outputs = *output_set_of(runner.outputs());
  const auto run = [&](const Job& job, const std::function<void()>& complete) {
    outputs.on_commit(complete);
    runner.run(job, {what, pixel_count, "pixel"});
  };
  if (!outputs.is_shared() && runner.engine().device_count() == 1) {
    const ops::RowStream stream{std::bind_front(&io::ImageReader::read, input.get()),
                                std::bind_front(&io::ImageOutput::write, &output)};
    return run(filter.job(stream), [&] { output.commit(); });
  }

  const WholeImage source(*input, flags.input_path);
  const bool is_array = lower_case(flags.output_path).ends_with(".npy");
  const ArrayView view =
      is_array ? runner.outputs().add(flags.output_path, input->array_type(), input->array_shape())
               : outputs.add_draft(flags.output_path, source.bytes().size());
  const std::span target(static_cast<std::byte*>(view.data), view.size_bytes());
  const auto in_host_memory = [&](const std::byte* rows) {
    return ops::StackArray{{const_cast<std::byte*>(rows), nullptr, target.size()}};
  };
  const auto encode = [&] {
    if (is_array) return;
    output.write(target);
    output.commit();
  };
  run(filter.job(in_host_memory(source.bytes().data()), in_host_memory(target.data())), encode);
}

}  // namespace

void add_blur_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("blur", "Blur an image of any size with a Gaussian");
  const auto flags = std::make_shared<BlurFlags>();
  command->add_option("IMAGE", flags->input_path, "PNG, TIFF, JPEG, PGM, PPM or .npy")
      ->type_name("FILE")
      ->required();
  command->add_option("-o,--output", flags->output_path, "The result, in the format that its extension names")
      ->type_name("FILE");
  command->add_option("--sigma", flags->sigma, "The standard deviation in pixels, up to 1000")
      ->type_name("S");
  command->add_option("--sigma-x", flags->sigma_x, "Another along the rows; 0 for no blur that way")
      ->type_name("S");
  command->add_option("--sigma-y", flags->sigma_y, "Another down the columns")->type_name("S");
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
