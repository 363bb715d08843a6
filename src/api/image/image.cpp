#include "clfit/image.hpp"

#include <memory>

#include "api/view_checks.hpp"
#include "io/image/image.hpp"

namespace clfit {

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
  require_valid_view(image, "the image");
  const std::shared_ptr<io::ImageReader> reader = io::open_array_as_image(image, options.last_axis);
  io::prepare_for_output(path, *reader);
  const std::unique_ptr<io::ImageWriter> output = io::create_image({path, reader});
  const ConstArrayView bytes = io::read_all_pages(reader);
  output->write({static_cast<const std::byte*>(bytes.data), bytes.size_bytes()});
  output->commit();
}

}  // namespace clfit
