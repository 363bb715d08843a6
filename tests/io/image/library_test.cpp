// Image files through the public API. The Python tests beside this judge the formats, through the command.
#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <numeric>
#include <string>
#include <vector>

#include "clfit/blur.hpp"
#include "clfit/image.hpp"
#include "clfit/output_files.hpp"
#include "io/files.hpp"
#include "support/findings.hpp"

namespace clfit::io {
namespace {

using namespace std::string_literals;

class ImageFiles : public FileTest {
 protected:
  static std::string contents_of(const std::filesystem::path& path) {
    std::ifstream stream(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

  /// Returns a PGM of 400 copies of a row of 5 pixels.
  static std::string pgm_of_rows(const std::string& row) {
    std::string pgm = "P5\n5 400\n255\n";
    for (int count = 0; count < 400; ++count) pgm += row;
    return pgm;
  }

  const std::string sharp_ = pgm_of_rows("\0\0\xc8\0\0"s);
  /// scipy.ndimage.gaussian_filter1d([0, 0, 200.0, 0, 0], 0.5) is 0.05, 21.3, 157.3, 21.3 and 0.05.
  const std::string soft_ = pgm_of_rows("\0\x15\x9d\x15\0"s);
  const Gaussian along_rows_{.sigma_x = 0.5};
};

TEST_F(ImageFiles, AreReadAsArraysThatSayWhatTheirLastAxisIs) {
  const FileImage colour = read_image(file("P3 2 1 255  1 2 3  4 5 6"));
  EXPECT_THAT(colour.shape, testing::ElementsAre(1, 2, 3));
  EXPECT_EQ(colour.options.last_axis, LastAxis::channels);
  EXPECT_THAT(values_of<std::uint8_t>(colour), testing::ElementsAre(1, 2, 3, 4, 5, 6));

  const FileImage pages = read_image(file("P2 3 1 999  1 2 3\nP2 3 1 999  4 5 900\n"));
  EXPECT_THAT(pages.shape, testing::ElementsAre(2, 1, 3));
  EXPECT_EQ(pages.options.last_axis, LastAxis::columns);
  EXPECT_THAT(values_of<std::uint16_t>(pages), testing::ElementsAre(1, 2, 3, 4, 5, 900));

  test::expect_finding("format-cannot-hold", {"2 pages of different sizes"},
                       [&] { read_image(file("P2 1 1 9 1\nP2 2 1 9 1 2\n")); });
}

TEST_F(ImageFiles, AreWrittenFromArraysInEitherLayout) {
  const std::string samples = "abcdefgh";
  const ElementType u8 = numeric_type(TypeKind::u8);
  write_image(folder() / "rows.pgm", {samples.data(), u8, {2, 3}});
  EXPECT_EQ(contents_of(folder() / "rows.pgm"), "P5\n3 2\n255\nabcdef");
  write_image(folder() / "columns.pgm", {samples.data(), u8, {2, 3}, Layout::column_major});
  EXPECT_EQ(contents_of(folder() / "columns.pgm"), "P5\n3 2\n255\nacebdf");

  write_image(folder() / "bits.pgm", {"\0\1\xff", numeric_type(TypeKind::boolean), {1, 3}});
  EXPECT_EQ(contents_of(folder() / "bits.pgm"), "P5\n3 1\n1\n\0\1\1"s);
  write_image(folder() / "empty.npy", {nullptr, u8, {0, 3}});
  EXPECT_THAT(read_image(folder() / "empty.npy").shape, testing::ElementsAre(0, 3));

  // This one reaches the format in several parts.
  std::vector<std::uint16_t> large(std::size_t{1001} * 1003);
  std::iota(large.begin(), large.end(), std::uint16_t{});
  for (const char* name : {"large.pgm", "large.png", "large.tif"}) {
    write_image(folder() / name, {large.data(), numeric_type(TypeKind::u16), {1001, 1003}});
    EXPECT_TRUE(values_of<std::uint16_t>(read_image(folder() / name)) == large) << name;
  }

  write_image(folder() / "rgba.png", {samples.data(), u8, {1, 2, 4}});
  const FileImage rgba = read_image(folder() / "rgba.png");
  EXPECT_EQ(rgba.alpha_channel, 3U);
  EXPECT_EQ(bytes_of(values_of<char>(rgba)), samples);

  const auto write = [&](const ConstArrayView& image) {
    return [=, this] { write_image(folder() / "bad.png", image); };
  };
  test::expect_finding("usage", {"null"}, write({nullptr, u8, {2, 3}}));
  test::expect_finding("shape-mismatch", {"rows and columns"}, write({samples.data(), u8, {8}}));
  test::expect_finding("format-cannot-hold", {"f32", ".tif"},
                       write({samples.data(), numeric_type(TypeKind::f32), {1, 2}}));
  EXPECT_FALSE(exists(folder() / "bad.png"));
}

TEST_F(ImageFiles, AreBlurredInSlicesByEveryRunOfTheJob) {
  const auto output = folder() / "soft.pgm";
  const FileJob job = blur_file_job(Engine({.memory_bytes = 2048}), file(sharp_), output, along_rows_);
  EXPECT_EQ(job.description, "5 x 400 image with 1 channel of u8");
  EXPECT_EQ(job.work, 2000);
  EXPECT_GT(job.plan().slice_count(), 1U);
  for (int run = 0; run < 2; ++run) {
    EXPECT_FALSE(exists(output));
    EXPECT_EQ(job.run().slices, job.plan().slice_count());
    EXPECT_EQ(contents_of(output), soft_);
    remove(output);
  }
}

TEST_F(ImageFiles, AppearOnCommitAfterAStoppedRunHasResumed) {
  const Engine engine({.memory_bytes = 512});
  const auto output = folder() / "soft.pgm";
  const Job job = blur_file_job(engine, file(sharp_), output, along_rows_);
  test::expect_finding("stopped", {}, [&] {
    OutputFiles outputs(engine, {.resume = true});
    job.run({.on_progress =
                 [](std::size_t finished, std::size_t) {
                   if (finished >= 2) throw Error({"stopped"}, Error::Stage::running);
                 },
             .outputs = &outputs});
  });
  OutputFiles outputs(engine, {.resume = true});
  EXPECT_GT(job.run({.outputs = &outputs}).resumed_slices, 0U);
  EXPECT_FALSE(exists(output));
  outputs.commit();
  EXPECT_EQ(contents_of(output), soft_);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder()), {}), 2);
}

TEST_F(ImageFiles, AreNotDecodedForAPlanAndLeaveNoOutputIfDamaged) {
  const Engine engine;
  const auto damaged = file("P2 2 2 9  1 2 3 99");
  const Job job = blur_file_job(engine, damaged, folder() / "soft.pgm", along_rows_);
  EXPECT_EQ(job.plan().slice_count(), 1U);
  for (int run = 0; run < 2; ++run) test::expect_finding("damaged-file", {"99"}, [&] { job.run(); });
  EXPECT_FALSE(exists(folder() / "soft.pgm"));

  test::expect_finding("usage", {"no output"},
                       [&] { blur_file_job(engine, damaged, {}, along_rows_).run(); });
  test::expect_finding("usage", {"no_data"}, [&] { blur_file_job(engine, damaged, {}, {.no_data = 0}); });
}

}  // namespace
}  // namespace clfit::io
