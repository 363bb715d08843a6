#include "io/file/output/output_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "files.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/input.hpp"
#include "support/findings.hpp"

namespace clfit::io {
namespace {

namespace fs = std::filesystem;
using test::expect_finding;

class Output : public FileTest {
 protected:
  [[nodiscard]] auto file_count() const { return std::distance(fs::directory_iterator(folder()), {}); }

  static void save(const fs::path& path, std::string_view contents) {
    OutputFile output(path);
    output.write(contents);
    output.commit();
  }
};

/// Makes the disk look full after a few bytes.
class FileSizeLimit {
 public:
  FileSizeLimit() : old_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit small{10, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_);
    std::signal(SIGXFSZ, old_handler_);
  }

 private:
  rlimit old_{};
  void (*old_handler_)(int);
};

TEST_F(Output, AppearsOnlyOnCommit) {
  const fs::path path = folder() / std::string(255, 'n');
  OutputFile output(path);
  output.write("one ");
  output.write("two");
  EXPECT_FALSE(fs::exists(path));
  output.commit();
  EXPECT_EQ(read_file(path), "one two");
  OutputFile(path).write("abandoned");
  EXPECT_EQ(read_file(path), "one two");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Output, AKilledProcessLeavesNothing) {
  if (!Descriptor(open(folder().c_str(), O_TMPFILE | O_RDWR, 0600)).is_open()) {
    GTEST_SKIP() << "the temporary folder's file system has no O_TMPFILE";
  }
  const fs::path path = file("old");
  const auto write_and_die = [&] {
    OutputFile output(path);
    output.write("new");
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Output, AFullDiskIsNamedAndLeavesTheOldFile) {
  const fs::path path = file("old", "y.npy");
  {
    const FileSizeLimit limit;
    OutputFile output(path);
    expect_finding("disk-full", {"y.npy", "File too large"}, [&] { output.write(std::string(100, 'x')); });
    expect_finding("usage", {"had failed"}, [&] { output.commit(); });
    expect_finding("disk-full", {"y.npy", "100 B"}, [&] { OutputFile(path).map(AddressRange(path, 100)); });
  }
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Output, FollowsLinksAndKeepsTheMode) {
  fs::create_symlink("target", folder() / "link");
  save(folder() / "link", "first");
  ASSERT_EQ(chmod((folder() / "target").c_str(), 0626), 0);
  save(folder() / "link", "second");
  EXPECT_TRUE(fs::is_symlink(folder() / "link"));
  EXPECT_EQ(read_file(folder() / "target"), "second");
  EXPECT_EQ(fs::status(folder() / "target").permissions(), static_cast<fs::perms>(0626));
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Output, WritesThroughAPipe) {
  const fs::path pipe = folder() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const std::jthread writer([&] {
    OutputFile output(pipe);
    AddressRange range({}, 200000);
    range.set_stage(AddressRange::Stage::open);
    output.map(range);
    range.bytes().back() = std::byte{'z'};
    output.commit();
  });
  EXPECT_EQ(read_file(pipe), std::string(199999, '\0') + 'z');
  EXPECT_TRUE(fs::is_fifo(pipe));
}

TEST_F(Output, ContinuesARedirectedDescriptor) {
  const fs::path path = file("before ");
  const Descriptor redirected(open(path.c_str(), O_WRONLY | O_APPEND));
  save(fmt::format("/dev/fd/{}", redirected.number()), "after");
  EXPECT_EQ(read_file(path), "before after");
}

TEST_F(Output, AnImpossiblePlaceIsRefusedAtOnce) {
  const auto expect_refusal = [](const fs::path& path, const std::string& cause) {
    expect_finding("unwritable-file", {path.string(), cause}, [&] { const OutputFile output(path); });
  };
  expect_refusal(folder(), "directory");
  expect_refusal("", "empty");
  expect_refusal(folder() / "missing" / "y.npy", "missing does not exist");
  expect_refusal(folder() / "missing/", "does not exist");
  expect_refusal(file("") / "y.npy", "Not a directory");
  fs::create_symlink("loop", folder() / "loop");
  expect_refusal(folder() / "loop", "symbolic links");
  expect_refusal(folder() / std::string(300, 'n'), "too long");
}

TEST_F(Output, AReadOnlyFileOrFolderIsRefused) {
  const fs::path path = file("old");
  fs::permissions(path, static_cast<fs::perms>(0444));
  // Root may write anywhere.
  constexpr uid_t nobody = 65534;
  const uid_t user = geteuid();
  for (const auto& [mode, target] : {std::pair{0555, folder() / "new"}, std::pair{0777, path}}) {
    fs::permissions(folder(), static_cast<fs::perms>(mode));
    ASSERT_EQ(seteuid(user == 0 ? nobody : user), 0);
    expect_finding("unwritable-file", {"Permission denied"},
                   [&target = target] { const OutputFile output(target); });
    ASSERT_EQ(seteuid(user), 0);
  }
}

using WholeFile = FileTest;

TEST_F(WholeFile, ComesUnchangedOrIsRefusedByName) {
  const std::string bytes("\x1f\x8b\0\r\n", 5);
  EXPECT_EQ(read_file(file(bytes)), bytes);
  EXPECT_EQ(read_file(file("")), "");
  expect_finding("file-not-found", {"absent.cl"}, [&] { read_file(folder() / "absent.cl"); });
  expect_finding("unreadable-file", {"directory"}, [&] { read_file(folder()); });
  fs::resize_file(file("", "huge.cl"), 600'000'000);
  expect_finding("size-too-large", {"huge.cl", "512 MiB"}, [&] { read_file(folder() / "huge.cl"); });
}

}  // namespace
}  // namespace clfit::io
