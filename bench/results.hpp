// What the benchmark suites report, and how they time.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace clfit::bench {

/// One case beside one peer.
struct Row {
  std::string name;  ///< The type, then the size or matrix: "f32 stencil".
  std::string device;
  std::string peer;
  double clfit_seconds = 0;
  double peer_seconds = 0;
  double error = 0;  ///< Of clfit's result: relative L2, against a reference in higher precision.
  std::string note;
  double error_limit = 1e-4;  ///< A larger error means that clfit's result is wrong.
};

/// Prints each row as it comes.
class Results {
 public:
  /// Throws if the row's error is above its limit, or is NaN.
  void add(Row row);
  [[nodiscard]] std::string json() const;

 private:
  std::vector<Row> rows_;
};

/// What the command line gives every suite.
struct Settings {
  std::string device;
  /// Multiplies the size of every case; the published figures are for 1.
  double scale = 1;
  bool reads_files = true;
  /// For the sparse suite, in place of its own matrices.
  std::vector<std::string> matrix_paths;
  std::string case_text;
};

/// Does the work once and returns the seconds that it took.
using Timed = std::function<double()>;

double seconds_of(const std::function<void()>& work);

/// The median time of each contestant, after a warm-up. They take turns in several rounds, so that a
/// change in the machine's load falls on all alike.
std::vector<double> median_seconds(std::span<const Timed> contestants, int runs_per_round, int rounds = 5);

}  // namespace clfit::bench
