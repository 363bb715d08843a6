#include <fstream>
#include <numeric>

#include "clfit/profile.hpp"
#include "device/discovery.hpp"
#include "device/program/programs.hpp"
#include "device/transfer.hpp"
#include "memory/buffer_pool.hpp"
#include "support/findings.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::test {
namespace {

namespace fs = std::filesystem;

device::Device first_device() { return {device::find_devices().at(0), false}; }

TEST(Selection, GoesByIndexTypeOrNameAndPrefersAGpu) {
  const std::vector<DeviceInfo> devices{
      {.name = "cpu-zen 2", .platform = "Portable Computing Language"},
      {.name = "Big GPU 200", .platform = "Vendor", .type = DeviceType::gpu}};
  for (const char* selector : {"", "1", "GPU", "big gpu", "vendor"})
    EXPECT_EQ(select_device(devices, selector), 1U);
  for (const char* selector : {"0", "cpu", "Zen", "pocl"}) EXPECT_EQ(select_device(devices, selector), 0U);
  EXPECT_EQ(select_device(std::span(devices).first(1), ""), 0U);
  for (const char* selector : {"2", "200", "accelerator"}) {
    expect_finding("no-device", {selector, "1 (Big GPU 200, gpu)"},
                   [&] { select_device(devices, selector); });
  }
  expect_finding("no-device", {"pocl-opencl-icd"}, [] { select_device({}, ""); });
}

TEST(DiskCache, AnyDamageIsAMiss) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path());
  const std::string binary("some\0bytes\n", 11);
  cache.store("key", binary);
  ASSERT_EQ(cache.load("key"), binary);
  EXPECT_EQ(cache.load("other key"), std::nullopt);
  const fs::path entry = fs::directory_iterator(folder.path())->path();
  for (std::size_t byte = 0; byte < 93; ++byte) {
    cache.store("key", binary);
    std::fstream(entry, std::ios::in | std::ios::out).seekp(static_cast<std::streamoff>(byte)) << '?';
    EXPECT_EQ(cache.load("key"), std::nullopt) << "changed byte " << byte;
    cache.store("key", binary);
    fs::resize_file(entry, byte);
    EXPECT_EQ(cache.load("key"), std::nullopt) << "cut at byte " << byte;
  }
}

TEST(DiskCache, StaysWithinItsCapacityAndLeavesOtherFilesAlone) {
  const TemporaryFolder folder;
  std::ofstream(folder.path() / "notes.txt") << std::string(5000, 'x');
  const DiskCache cache(folder.path(), 3500);
  for (int key = 0; key < 10; ++key) cache.store(std::to_string(key), std::string(1000, 'b'));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 3 + 1);
  EXPECT_TRUE(fs::exists(folder.path() / "notes.txt"));
}

TEST(Programs, AreCompiledOnceAndAgainOnlyIfTheEntryIsDamaged) {
  const TemporaryFolder folder;
  const device::Device opened = first_device();
  const auto compilations = [&](const fs::path& cache) {
    device::Programs programs(opened, DiskCache(cache));
    for (int use = 0; use < 2; ++use)
      device::make_kernel(programs.from_source("kernel void k() {}", ""), "k");
    return programs.compilations();
  };
  EXPECT_EQ(compilations(folder.path()), 1U);
  EXPECT_EQ(compilations(folder.path()), 0U);
  const fs::path entry = fs::directory_iterator(folder.path())->path();
  fs::resize_file(entry, fs::file_size(entry) / 2);
  EXPECT_EQ(compilations(folder.path()), 1U);
  EXPECT_EQ(compilations(folder.path()), 0U);
  EXPECT_EQ(compilations(entry / "not a folder"), 1U);
}

TEST(Programs, ABuildErrorCarriesTheLog) {
  const device::Device opened = first_device();
  device::Programs programs(opened, DiskCache({}));
  expect_finding("build-error", {"no_such_name"},
                 [&] { programs.from_source("kernel void k() { no_such_name; }", ""); });
}

TEST(Programs, ABinaryThatIsCutShortIsRefused) {
  const device::Device opened = first_device();
  device::Programs programs(opened, DiskCache({}));
  const std::string binary = device::binary_of(programs.from_source("kernel void k() {}", ""), opened.id);
  device::make_kernel(programs.from_binary(binary), "k");
  for (std::size_t size_bytes = 1; size_bytes < binary.size(); size_bytes += 1 + size_bytes / 20)
    expect_finding("invalid-binary", {}, [&] { return programs.from_binary(binary.substr(0, size_bytes)); });
  expect_finding("invalid-binary", {},
                 [&] { return programs.from_binary(binary.substr(0, binary.size() - 1)); });
}

TEST(Memory, NeverExceedsItsBudgetAndFreesIdleBuffersFirst) {
  memory::BufferPool memory(first_device().context, 1024);
  memory::SharedBuffer first = memory.allocate(768, CL_MEM_READ_WRITE);
  EXPECT_EQ(memory.allocate(512, CL_MEM_READ_WRITE), nullptr);
  cl_mem handle = first->handle();
  memory.recycle(std::move(first));
  EXPECT_EQ(memory.take_idle(256, 512, CL_MEM_READ_WRITE), nullptr);
  first = memory.take_idle(640, 768, CL_MEM_READ_WRITE);
  EXPECT_EQ(first->handle(), handle);
  memory.recycle(std::move(first));
  EXPECT_NE(memory.allocate(512, CL_MEM_READ_WRITE), nullptr);
  EXPECT_EQ(memory.live_bytes(), 0U);
  EXPECT_EQ(memory.peak_bytes(), 768U);
}

TEST(Transfer, MovesARegionAndNothingElse) {
  const device::Device opened = first_device();
  memory::BufferPool memory(opened.context, 1024);
  const memory::SharedBuffer buffer = memory.allocate(1024, CL_MEM_READ_WRITE);
  std::vector<std::uint8_t> source(256);
  std::iota(source.begin(), source.end(), 0);
  for (const std::uint64_t plane_pitch_bytes : {40, 37}) {
    for (const bool packed : {true, false}) {
      const Region region = Region{5, 3}.repeated(3, 10).repeated(4, plane_pitch_bytes);
      std::vector<std::uint8_t> target(source.size(), 0);
      device::Copy copy{reinterpret_cast<std::byte*>(source.data()), region, buffer->handle(), 7, packed};
      ASSERT_EQ(device::outcome_of(device::upload(opened.upload_queue, copy)), CL_SUCCESS);
      copy.host_array = reinterpret_cast<std::byte*>(target.data());
      ASSERT_EQ(device::outcome_of(device::download(opened.download_queue, copy, {})), CL_SUCCESS);
      for (std::size_t byte = 0; byte < target.size(); ++byte) {
        const std::size_t in_plane = (byte - 5) % plane_pitch_bytes;
        const bool inside =
            byte >= 5 && byte < 5 + 4 * plane_pitch_bytes && in_plane < 30 && in_plane % 10 < 3;
        EXPECT_EQ(target[byte], inside ? byte : 0);
      }
    }
  }
}

TEST(Handle, HoldsExactlyOneReference) {
  const device::Device opened = first_device();
  const device::BufferHandle buffer =
      device::make_buffer(opened.context(), CL_MEM_READ_WRITE, 64, nullptr, nullptr);
  const auto references = [&] {
    cl_uint count = 0;
    clGetMemObjectInfo(buffer(), CL_MEM_REFERENCE_COUNT, sizeof count, &count, nullptr);
    return count;
  };
  {
    device::BufferHandle copy = buffer;
    const device::BufferHandle retained(buffer(), true);
    EXPECT_EQ(references(), 3U);
    device::BufferHandle moved = std::move(copy);
    moved = retained;
    EXPECT_EQ(references(), 3U);
    moved = {};
    EXPECT_EQ(references(), 2U);
  }
  EXPECT_EQ(references(), 1U);
}

}  // namespace
}  // namespace clfit::test
