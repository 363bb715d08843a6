#include <fmt/format.h>

#include <array>
#include <filesystem>
#include <limits>
#include <stdexcept>

#include "bench/peers/sparse_peers.hpp"
#include "bench/reading.hpp"
#include "bench/suites.hpp"
#include "clfit/files.hpp"
#include "clfit/sparse.hpp"
#include "io/convert/convert.hpp"

namespace clfit::bench {
namespace {

class SparseSuite {
 public:
  SparseSuite(const Settings& settings, Results& results)
      : engine_({.device = settings.device}), results_(results) {}

  [[nodiscard]] bool is_cpu() const { return engine_.device().type == DeviceType::cpu; }

  template <class Value>
  void measure(const CsrPattern& pattern, const std::vector<Value>& values) {
    const std::string name = fmt::format("f{} {}", 8 * sizeof(Value), pattern.name);
    const CsrView<Value> view{pattern.rows(), pattern.columns, pattern.row_offsets, pattern.column_indices,
                              values};
    const SparseCase<Value> product(pattern, values, 1);
    SparseMatrix matrix(engine_, view);
    const std::optional<SparsePeer<Value>> best = best_peer(product);
    if (best) compare(name, matrix, product, *best);
    if constexpr (std::is_same_v<Value, float>) {
#ifdef CLFIT_HAS_VIENNACL
      compare(name, matrix, product, viennacl_peer(product, engine_.queue()));
#endif
      for (const std::size_t vectors : {8, 32}) {
        if (!has_cusparse()) break;
        const SparseCase<Value> block(pattern, values, vectors);
        compare(fmt::format("{}, {} vectors", name, vectors), matrix, block, *best_peer(block));
      }
    }
    if (!best) return;

    const Optimization optimized = matrix.optimize({.allow_varying_order = true});
    const std::string prepared =
        name + (optimized.format == SparseFormat::column_blocks ? ", prepared, varying order" : ", prepared");
    const std::string cost = optimized.products_to_pay_off
                                 ? fmt::format("{:.2f} s, paid off after {} products", optimized.seconds,
                                               *optimized.products_to_pay_off)
                             : optimized.format == SparseFormat::csr ? "stays CSR"
                                                                     : "no gain";
    compare(prepared, matrix, product, *best, cost);
#ifdef CLFIT_HAS_CUSPARSE
    const auto sliced = has_cusparse() ? cusparse_sliced_ell_peer(product) : std::nullopt;
    if (sliced) compare(prepared, matrix, product, *sliced);
#endif
  }

 private:
  [[nodiscard]] bool has_cusparse() const {
#ifdef CLFIT_HAS_CUSPARSE
    return engine_.device().vendor.starts_with("NVIDIA");
#else
    return false;
#endif
  }

  template <class Value>
  [[nodiscard]] std::optional<SparsePeer<Value>> best_peer(
      [[maybe_unused]] const SparseCase<Value>& product) const {
#ifdef CLFIT_HAS_EIGEN
    if (is_cpu()) return eigen_peer(product);
#endif
#ifdef CLFIT_HAS_CUSPARSE
    if (has_cusparse()) return cusparse_peer(product);
#endif
    return std::nullopt;
  }

  template <class Value>
  void compare(const std::string& name, const SparseMatrix<Value>& matrix, const SparseCase<Value>& product,
               const SparsePeer<Value>& peer, const std::string& remark = {}) {
    const std::size_t rows = product.pattern.rows();
    const DeviceArray x(engine_, product.x);
    const DeviceArray y(engine_,
                        std::vector<Value>(rows * product.vectors, std::numeric_limits<Value>::quiet_NaN()));
    Report report;
    const auto multiply = [&] {
      report = matrix.multiply({x, {product.pattern.columns, product.vectors}}, {y, {rows, product.vectors}});
    };
    const Timed ours = [&] { return seconds_of(multiply); };
    const std::vector<double> seconds =
        median_seconds(std::array{ours, peer.multiply}, is_cpu() || product.vectors > 1 ? 5 : 20);
    const double error_limit = sizeof(Value) == 4 ? 1e-4 : 1e-12;
    if (!(product.error_of(peer.result()) < error_limit))
      throw std::runtime_error(peer.name + " gave a wrong product");
    results_.add({name, engine_.device().name, peer.name, seconds[0], seconds[1], product.error_of(y.read()),
                  fmt::format("{} kernel{}{}{}{}", report.kernel, remark.empty() ? "" : ": ", remark,
                              peer.note.empty() ? "" : "; peer: ", peer.note),
                  error_limit});
  }

  Engine engine_;
  Results& results_;
};

/// The peers take 32-bit indices and real values, so a file that has others is refused.
void measure_file(SparseSuite& suite, const std::filesystem::path& path) {
  const CsrArrays matrix = read_sparse(path);
  const auto copy_of = [&]<class Element>(const ConstArrayView& array, Element) {
    const ConstArrayView converted =
        io::convert_kind(array, detail::kind_of<Element>(), path.string(), Rounding::requested);
    return std::vector<Element>(static_cast<const Element*>(converted.data),
                                static_cast<const Element*>(converted.data) + converted.element_count());
  };
  const CsrPattern pattern{path.stem().string(), matrix.columns, copy_of(matrix.row_offsets, std::int32_t{}),
                           copy_of(matrix.column_indices, std::int32_t{})};
  if (pattern.column_indices.empty())
    throw std::runtime_error(path.string() + " has no nonzeros, so there is nothing to measure.");
  suite.measure(pattern, copy_of(matrix.values, double{}));
  suite.measure(pattern, copy_of(matrix.values, float{}));
}

void add_reading_rows([[maybe_unused]] const Settings& settings, [[maybe_unused]] Results& results) {
#ifdef CLFIT_HAS_EIGEN
  for (const ReadingResult& reading : measure_reading(static_cast<std::uint64_t>(500e6 * settings.scale))) {
    results.add({fmt::format("f64 read {:.0f} MB .mtx, {}", static_cast<double>(reading.file_bytes) / 1e6,
                             reading.order),
                 "host", "eigen", reading.clfit_seconds, reading.peer_seconds, reading.error,
                 fmt::format("peak memory {:.2f}x the CSR", static_cast<double>(reading.peak_bytes) /
                                                                static_cast<double>(reading.csr_bytes))});
  }
#endif
}

}  // namespace

void run_sparse_suite(const Settings& settings, Results& results) {
  // The readers are measured in forks, so they go first, while this process is small and has no threads.
  if (settings.reads_files && settings.matrix_paths.empty()) add_reading_rows(settings, results);
  SparseSuite suite(settings, results);
  for (const std::string& path : settings.matrix_paths) measure_file(suite, path);
  if (!settings.matrix_paths.empty()) return;
  for (const auto& [make_pattern, rows] :
       {std::pair{&stencil_pattern, 4.096e6}, {&power_law_pattern, 4e6}, {&uniform_pattern, 4e6}}) {
    const CsrPattern pattern =
        make_pattern(static_cast<std::size_t>(rows * settings.scale * (suite.is_cpu() ? 0.25 : 1)));
    suite.measure(pattern, random_values<float>(pattern.column_indices.size(), 2));
    suite.measure(pattern, random_values<double>(pattern.column_indices.size(), 2));
  }
}

}  // namespace clfit::bench
