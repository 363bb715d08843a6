// Image files: reading one, writing one, and blurring one into another.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "checkpoint/job.hpp"
#include "checkpoint/output_set.hpp"
#include "clfit/blur.hpp"
#include "clfit/image.hpp"
#include "exec/engine_state.hpp"
#include "io/file/scratch.hpp"
#include "io/image/image.hpp"
#include "ops/blur/operation.hpp"

namespace clfit {
namespace {

/// Returns an empty text if all samples count alike.
std::string describe_weights(const ops::PixelFormat& pixels) {
  return (pixels.alpha_channel ? fmt::format(", alpha {}", *pixels.alpha_channel) : "") +
         (pixels.no_data ? fmt::format(", no-data {:a}", *pixels.no_data) : "") +
         (pixels.has_mask ? ", mask" : "");
}

/// An overview or a thumbnail gets a sigma scaled to its size, so that it looks as its page will.
ops::ImageStack stack_of(const std::vector<io::PageInfo>& pages, const Gaussian& gaussian) {
  ops::ImageStack stack;
  using Sigmas = std::array<double, 2>;
  std::map<std::pair<std::string, Sigmas>, std::size_t> known_formats;
  for (const io::PageInfo& page : pages) {
    const auto [across, down] = page.reduction.value_or(Sigmas{1, 1});
    const Sigmas sigmas{gaussian.sigma_x * across, gaussian.sigma_y * down};
    ops::PixelFormat pixels{page.kind, page.channels, std::nullopt, page.no_data, page.has_mask};
    if (page.alpha == io::Alpha::straight) pixels.alpha_channel = page.alpha_channel;
    const auto [format, is_new] = known_formats.try_emplace(
        {io::describe(page) + describe_weights(pixels), sigmas}, stack.formats.size());
    if (is_new) {
      stack.formats.push_back(
          ops::checked_page({page.rows, page.columns, pixels,
                             detail::separable_form({sigmas[0], sigmas[1], gaussian.border})}));
    }
    stack.pages.push_back(format->second);
  }
  return stack;
}

std::string describe_pages(const std::vector<io::PageInfo>& pages) {
  return io::describe(pages.front()) +
         (pages.size() > 1 ? " and " + counted(pages.size() - 1, "further page") : "");
}

/// An opened input and what is to become of it. All runs of the job share it.
struct FileBlur {
  Report run(const Engine& engine, const JobOptions& options);
  [[nodiscard]] std::vector<Finding> checked_losses(const std::set<std::string>& unfit) const;
  [[nodiscard]] exec::JobDescription describe(const ConstArrayView& source) const;

  std::filesystem::path input_path;
  std::filesystem::path output_path;
  Gaussian gaussian;
  std::shared_ptr<io::ImageReader> input;
  std::vector<Finding> side_file_warnings;
  ops::ImageStack stack;
  /// The reader has one position in the file, so it serves one run at a time.
  std::atomic<bool> is_running = false;
};

/// Journals store these entries, so their names, values and order must not change.
exec::JobDescription FileBlur::describe(const ConstArrayView& source) const {
  exec::JobDescription description;
  description.add("the operation", "blur");
  description.add("sigma", fmt::format("{} by {}", gaussian.sigma_x, gaussian.sigma_y));
  description.add("border", border_names.at(static_cast<std::size_t>(gaussian.border)));
  description.add("the input", "a " + describe_pages(input->pages()));
  description.add_region("the input", static_cast<const std::byte*>(source.data), {0, source.size_bytes()});
  std::string formats;
  for (const ops::PageFormat& format : stack.formats) {
    if (stack.pages.size() > 1) {
      formats += fmt::format("{} x {} x {} {}, taps {} and {}", format.rows, format.columns,
                             format.pixels.channels, kind_name(format.pixels.kind),
                             fmt::join(format.filter.taps_x, " "), fmt::join(format.filter.taps_y, " "));
    }
    formats += describe_weights(format.pixels);
  }
  if (formats.empty()) return description;
  formats += fmt::format("; pages {}", fmt::join(stack.pages, " "));
  description.add("the layout of the input's pages", exec::describe_hash(hash_of_text(formats)));
  return description;
}

/// Returns the warnings of all that the output does not get. It refuses to overwrite the only copy of that.
std::vector<Finding> FileBlur::checked_losses(const std::set<std::string>& unfit) const {
  std::vector<Finding> losses = input->warnings();
  std::ranges::copy(io::warn_of_dropped_metadata(output_path, *input, unfit), std::back_inserter(losses));
  if (std::error_code ignored;
      !losses.empty() && std::filesystem::equivalent(input_path, output_path, ignored)) {
    refuse(FindingId::format_cannot_hold,
           losses.front().message + " The output would replace the input, and so lose that.",
           "give the output another name.");
  }
  losses.insert(losses.end(), side_file_warnings.begin(), side_file_warnings.end());
  return losses;
}

Report FileBlur::run(const Engine& engine, const JobOptions& options) {
  if (is_running.exchange(true))
    refuse(FindingId::usage, "the blur of this file is running already.", "make a job for each thread.");
  const std::shared_ptr<void> guard(nullptr, [this](void*) { is_running = false; });
  detail::OutputSet& outputs = *detail::Internals::state_of(*options.outputs);
  // Only one device on its own finishes the rows in order. Otherwise both images are held whole: a .npy
  // output is then written in place, and any other is encoded from a draft after the last piece.
  const bool is_streamed =
      !outputs.is_shared() && engine.device_count() == 1 && !engine_state(engine).coordinator;
  std::shared_ptr<io::ImageWriter> output;
  if (is_streamed || lower_case(output_path.extension().string()) != ".npy")
    output = io::create_image({output_path, input});
  const std::vector<Finding> losses =
      checked_losses(output ? output->unfit_metadata : std::set<std::string>{});

  std::shared_ptr<exec::Operation> operation;
  ArrayView target;
  if (is_streamed) {
    operation = std::make_shared<ops::BlurOperation>(
        stack, ops::RowStream{std::bind_front(&io::ImageReader::read, input),
                              std::bind_front(&io::ImageWriter::write, output)});
  } else {
    const ConstArrayView source = io::read_all_pages(input);
    if (!output) {
      target = outputs.add(output_path, {nullptr, input->array_type(), input->array_shape()}, nullptr);
    } else if (outputs.is_shared()) {
      target = outputs.add_draft(output_path, source.size_bytes());
    } else {
      const std::shared_ptr<void> scratch = io::map_scratch(output_path, source.size_bytes());
      target = {scratch.get(), source.type, source.shape, {}, scratch};
    }
    operation = std::make_shared<ops::BlurOperation>(stack, ops::in_host(source), ops::in_host(target),
                                                     describe(source));
  }
  Report report = outputs.run(engine, operation, options);
  if (output) {
    outputs.on_commit([output, target] {
      output->write({static_cast<const std::byte*>(target.data), target.size_bytes()});
      output->commit();
    });
  }
  report.warnings.insert(report.warnings.end(), losses.begin(), losses.end());
  return report;
}

}  // namespace

FileJob blur_file_job(const Engine& engine, const std::filesystem::path& input,
                      const std::filesystem::path& output, const Gaussian& gaussian,
                      const ImageOptions& options) {
  // A bad sigma is refused before the input is opened, which for a pipe means reading all of it.
  std::ignore = detail::separable_form(gaussian);
  if (gaussian.alpha_channel || gaussian.no_data) {
    refuse(FindingId::usage, "alpha_channel or no_data was given for a file, which states its own.",
           "leave them out; or use read_image(), and blur the array.");
  }
  const std::shared_ptr<FileBlur> file(
      new FileBlur{input, output, gaussian, io::open_image(input, options.last_axis)});
  if (!output.empty()) io::prepare_for_output(output, *file->input);
  const std::vector<io::PageInfo>& pages = file->input->pages();
  file->side_file_warnings =
      io::check_side_files(input, output, pages.front().no_data || pages.front().has_mask);
  file->stack = stack_of(pages, gaussian);

  const auto for_planning = std::make_shared<ops::BlurOperation>(file->stack, ops::RowStream{});
  const Engine able = ops::first_able_engine(engine, for_planning);
  const Job blur = make_job(able, for_planning, std::bind_front(&FileBlur::run, file, able));
  FileJob job{make_file_job(able, output, [blur](OutputFiles&) { return Job(blur); }), describe_pages(pages),
              0, "pixel"};
  for (const io::PageInfo& page : pages) job.work += static_cast<double>(page.rows * page.columns);
  return job;
}

FileImage read_image(const std::filesystem::path& path, const ImageOptions& options) {
  const std::shared_ptr<io::ImageReader> reader = io::open_image(path, options.last_axis);
  io::prepare_for_array(*reader);
  const io::PageInfo& page = reader->pages().front();
  FileImage image{io::read_all_pages(reader)};
  image.type = reader->array_type();
  image.shape = reader->array_shape();
  const bool ends_with_columns =
      page.channels == 1 && image.shape.end()[-2] == page.rows && image.shape.back() == page.columns;
  image.options.last_axis = ends_with_columns ? LastAxis::columns : LastAxis::channels;
  if (page.alpha == io::Alpha::straight) image.alpha_channel = page.alpha_channel;
  if (page.no_data) image.no_data = static_cast<double>(*page.no_data);
  return image;
}

void write_image(const std::filesystem::path& path, const ConstArrayView& image,
                 const ImageOptions& options) {
  io::require_readable_view(image, "the image");
  const std::shared_ptr<io::ImageReader> reader = io::open_array_as_image(image, options.last_axis);
  io::prepare_for_output(path, *reader);
  const std::unique_ptr<io::ImageWriter> output = io::create_image({path, reader});
  const ConstArrayView bytes = io::read_all_pages(reader);
  output->write({static_cast<const std::byte*>(bytes.data), bytes.size_bytes()});
  output->commit();
}

}  // namespace clfit
