#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <memory>
#include <tuple>

#include "cli/commands.hpp"
#include "cli/job.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "io/file_error.hpp"
#include "io/image/image.hpp"
#include "ops/blur_filter.hpp"

namespace clfit::cli {
namespace {

struct BlurFlags {
  std::string input_path;
  std::string output_path;
  std::optional<std::string> sigma;
  std::optional<std::string> sigma_x;
  std::optional<std::string> sigma_y;
  std::string border = "reflect";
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
  refuse("bad-filter", fmt::format("sigma is {}, which is not one number of pixels.", io::excerpt(given)),
         "write it like 2 or 1.5; for one on each axis, give --sigma-x and --sigma-y.");
}

/// An image's rows in one piece, for slices that come in any order.
class WholeImage {
 public:
  WholeImage(io::ImageReader& input, const std::string& path) : rows_(input.mapped_rows()) {
    const io::ImageInfo& info = input.info();
    size_bytes_ = info.rows * info.row_bytes();
    if (rows_ != nullptr) return;
    scratch_ = io::map_scratch(path, size_bytes_);
    rows_ = static_cast<std::byte*>(scratch_.get());
    input.read({0, info.rows}, static_cast<std::byte*>(scratch_.get()));
  }

  [[nodiscard]] std::span<const std::byte> bytes() const { return {rows_, size_bytes_}; }

 private:
  const std::byte* rows_;
  std::size_t size_bytes_;
  std::shared_ptr<void> scratch_;
};

void blur_file(const BlurFlags& flags) {
  const auto border =
      std::find(border_names.begin(), border_names.end(), flags.border) - border_names.begin();
  const Gaussian gaussian{sigma_of(flags.sigma_x, flags.sigma), sigma_of(flags.sigma_y, flags.sigma),
                          static_cast<Border>(border)};
  const SeparableFilter taps = detail::separable_form(gaussian);
  check_outputs(flags.job, {flags.output_path});
  JobRunner runner(flags.job);
  const std::unique_ptr<io::ImageReader> input = io::open_image(flags.input_path);
  const io::ImageInfo& info = input->info();
  const ImageShape shape{info.rows, info.columns, info.channels};
  if (runner.is_spread()) {
    runner.find_able_device(
        [&] { std::ignore = ops::ImageFilter(runner.engine(), info.kind, taps).plan_for_stream(shape); });
  }
  const ops::ImageFilter filter(runner.engine(), info.kind, taps);
  if (flags.job.plan_only) return runner.print_plan(filter.plan_for_stream(shape));

  io::ImageOutput output(flags.output_path, *input);
  const std::string what = fmt::format("{} x {} image with {} of {}", info.columns, info.rows,
                                       counted(info.channels, "channel"), kind_name(info.kind));
  const auto run = [&](const std::function<Report()>& apply, const std::function<void()>& complete) {
    const auto compute = [&] {
      Report report = apply();
      for (const auto& warnings : {input->warnings(), output.warnings()})
        report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
      return report;
    };
    runner.run(compute, what, static_cast<double>(info.rows * info.columns), "pixel", complete);
  };
  if (!runner.is_spread()) {
    const ops::RowStream stream{std::bind_front(&io::ImageReader::read, input.get()),
                                std::bind_front(&io::ImageOutput::write, &output)};
    return run([&] { return filter.apply(shape, stream); }, [&] { output.commit(); });
  }

  const WholeImage source(*input, flags.input_path);
  Results& results = runner.results();
  results.identify("the command", "blur");
  results.identify("sigma", fmt::format("{} by {}", gaussian.sigma_x, gaussian.sigma_y));
  results.identify("--border", flags.border);
  results.identify("the input", "a " + what);
  results.identify_data("the input", source.bytes());
  const bool is_array = lower_case(flags.output_path).ends_with(".npy");
  const std::span<std::byte> target =
      is_array ? results.add(flags.output_path,
                             io::npy_layout(flags.output_path, numeric_type(info.kind), info.array_shape()))
               : results.add_draft(flags.output_path, source.bytes().size());
  const auto operand = [&](const std::byte* rows) {
    return detail::ImageOperand{{const_cast<std::byte*>(rows), nullptr, target.size()}, shape, info.kind};
  };
  const auto encode = [&] {
    if (is_array) return;
    output.write(target);
    output.commit();
  };
  run([&] { return filter.apply(operand(source.bytes().data()), operand(target.data())); }, encode);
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
  add_job_flags(*command, flags->job);
  command->callback([flags] {
    if (!flags->sigma && !flags->sigma_x && !flags->sigma_y) throw CLI::RequiredError("--sigma");
    if (flags->output_path.empty() && !flags->job.plan_only) throw CLI::RequiredError("-o");
    blur_file(*flags);
  });
}

}  // namespace clfit::cli
