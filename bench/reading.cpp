#include "reading.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <Eigen/SparseCore>
#include <unsupported/Eigen/SparseExtra>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <stdexcept>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "clfit/files.hpp"
#include "io/file/output/output_file.hpp"

namespace clfit::bench {
namespace {

struct FileOrder {
  const char* name;
  bool by_column, shuffled, symmetric;
};

/// A square matrix with 16 random entries in each row or column, each computed from its number alone.
class GeneratedMatrix {
 public:
  struct Triple {
    std::uint64_t row, column;
    double value;
  };

  GeneratedMatrix(const FileOrder& order, std::uint64_t file_bytes) : order_(order) {
    constexpr std::uint64_t typical_line_bytes = 33;
    entries_ = std::max<std::uint64_t>(file_bytes / typical_line_bytes / per_line, 1) * per_line;
    side_ = entries_ / per_line + per_line;
  }

  void write(const std::filesystem::path& path) const {
    io::OutputFile file(path);
    std::string text = fmt::format("%%MatrixMarket matrix coordinate real {}\n{} {} {}\n",
                                   order_.symmetric ? "symmetric" : "general", side_, side_, entries_);
    std::array<char, 80> line{};
    for (std::uint64_t position = 0; position < entries_; ++position) {
      const auto [row, column, value] = entry(order_.shuffled ? permuted(position) : position);
      text.append(line.data(),
                  fmt::format_to(line.data(), FMT_COMPILE("{} {} {}\n"), row + 1, column + 1, value));
      if (text.size() < 256_KiB) continue;
      file.write(text);
      text.clear();
    }
    file.write(text);
    file.commit();
  }

  /// How far a reader's CSR arrays are from this matrix, judged by a product in long double.
  [[nodiscard]] double error_of(const int* offsets, const int* columns, const double* values) const {
    const auto x = [](std::uint64_t index) { return 1.0L + static_cast<long double>(index % 1009) / 1024; };
    std::vector<long double> exact(side_);
    for (std::uint64_t number = 0; number < entries_; ++number) {
      const auto [row, column, value] = entry(number);
      exact[row] += value * x(column);
      if (order_.symmetric && row != column) exact[column] += value * x(row);
    }
    long double largest = 0;
    long double difference = 0;
    for (std::uint64_t row = 0; row < side_; ++row) {
      long double sum = 0;
      for (int at = offsets[row]; at < offsets[row + 1]; ++at) sum += values[at] * x(columns[at]);
      largest = std::max(largest, std::abs(exact[row]));
      if (std::isnan(sum) || std::abs(sum - exact[row]) > difference) difference = std::abs(sum - exact[row]);
    }
    return static_cast<double>(difference / largest);
  }

 private:
  static constexpr std::uint64_t per_line = 16;

  static std::uint64_t mixed(std::uint64_t bits) {
    for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31U) * 0x9e3779b97f4a7c15U + 1;
    return bits ^ bits >> 31U;
  }

  /// Entries are numbered in sorted order. A symmetric matrix keeps to the lower triangle.
  [[nodiscard]] Triple entry(std::uint64_t number) const {
    const std::uint64_t major = number / per_line;
    const std::uint64_t first = order_.symmetric ? major : 0;
    const std::uint64_t stretch = (side_ - first) / per_line;
    const std::uint64_t minor = first + number % per_line * stretch + mixed(2 * number) % stretch;
    const double value = static_cast<double>(mixed(2 * number + 1)) * 0x1p-63 - 1;
    return order_.by_column ? Triple{minor, major, value} : Triple{major, minor, value};
  }

  /// Scrambles the bits reversibly until the result is an entry's number again.
  [[nodiscard]] std::uint64_t permuted(std::uint64_t number) const {
    const std::uint64_t width = std::bit_width(entries_);
    const std::uint64_t mask = (std::uint64_t{1} << width) - 1;
    do {
      for (int round = 0; round < 4; ++round)
        number = ((number ^ number >> width / 2) * 0x9e3779b97f4a7c15U + 1) & mask;
    } while (number >= entries_);
    return number;
  }

  FileOrder order_;
  std::uint64_t entries_;
  std::uint64_t side_;
};

struct ReaderRun {
  double seconds = 0;
  double error = 0;
  std::uint64_t peak_bytes = 0;
  std::uint64_t csr_bytes = 0;
};

ReaderRun time_and_memory_of(const std::function<void()>& read) {
  const auto start = std::chrono::steady_clock::now();
  read();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return {.seconds = elapsed.count(), .peak_bytes = static_cast<std::uint64_t>(usage.ru_maxrss) * 1_KiB};
}

ReaderRun read_with_clfit(const std::filesystem::path& path, const GeneratedMatrix& expected) {
  CsrArrays matrix;
  ReaderRun run = time_and_memory_of([&] { matrix = read_sparse(path); });
  run.csr_bytes =
      matrix.row_offsets.size_bytes() + matrix.column_indices.size_bytes() + matrix.values.size_bytes();
  run.error = expected.error_of(static_cast<const int*>(matrix.row_offsets.data),
                                static_cast<const int*>(matrix.column_indices.data),
                                static_cast<const double*>(matrix.values.data));
  return run;
}

ReaderRun read_with_eigen(const std::filesystem::path& path, const GeneratedMatrix& expected,
                          bool symmetric) {
  Eigen::SparseMatrix<double, Eigen::RowMajor> matrix;
  ReaderRun run = time_and_memory_of([&] {
    Eigen::loadMarket(matrix, path.string());
    if (!symmetric) return;
    // loadMarket leaves the stored triangle as it is.
    decltype(matrix) whole = matrix.selfadjointView<Eigen::Lower>();
    matrix.swap(whole);
  });
  run.error = expected.error_of(matrix.outerIndexPtr(), matrix.innerIndexPtr(), matrix.valuePtr());
  return run;
}

/// A process of its own gives each reader a peak of its own, and a fresh heap.
ReaderRun in_child_process(const std::string& reader, const std::function<ReaderRun()>& read) {
  std::array<int, 2> channel{};
  if (pipe(channel.data()) != 0) throw std::runtime_error("no pipe could be opened");
  ReaderRun run;
  const pid_t child = fork();
  if (child == 0) {
    try {
      run = read();
      _exit(write(channel[1], &run, sizeof run) == sizeof run ? 0 : 1);
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      _exit(1);
    }
  }
  close(channel[1]);
  const bool reported = ::read(channel[0], &run, sizeof run) == sizeof run;
  close(channel[0]);
  if (child > 0) waitpid(child, nullptr, 0);
  if (!reported || !(run.error < 1e-12)) {
    throw std::runtime_error(reader + (reported ? " read a wrong matrix" : " did not finish reading") +
                             "; check that the machine has memory for four times the file's size");
  }
  return run;
}

struct ScratchMatrixFile {
  std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("clfit-bench-{}.mtx", getpid());

  ~ScratchMatrixFile() { unlink(path.c_str()); }
};

}  // namespace

std::vector<ReadingResult> measure_reading(std::uint64_t file_bytes) {
  constexpr std::array<FileOrder, 5> orders{{
      {.name = "row-sorted"},
      {.name = "column-sorted", .by_column = true},
      {.name = "shuffled", .shuffled = true},
      {.name = "symmetric column-sorted", .by_column = true, .symmetric = true},
      {.name = "symmetric shuffled", .by_column = true, .shuffled = true, .symmetric = true},
  }};
  std::vector<ReadingResult> results;
  for (const FileOrder& order : orders) {
    const GeneratedMatrix matrix(order, file_bytes);
    const ScratchMatrixFile file;
    matrix.write(file.path);
    const ReaderRun ours = in_child_process("clfit", [&] { return read_with_clfit(file.path, matrix); });
    const ReaderRun peer =
        in_child_process("Eigen", [&] { return read_with_eigen(file.path, matrix, order.symmetric); });
    results.push_back({order.name, ours.seconds, peer.seconds, ours.error,
                       std::filesystem::file_size(file.path), ours.peak_bytes, ours.csr_bytes});
  }
  return results;
}

}  // namespace clfit::bench
