// What the copies of a SparseMatrix share: a product, which is replaced when the caller's arrays change.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "ops/sparse/product.hpp"
#include "ops/tuning/tuning.hpp"

namespace clfit::detail {

/// Only optimize() waits for a device, so the other functions may be called with a device's mutex held.
class SparseMatrixState {
 public:
  SparseMatrixState(const Engine& engine, const CsrOperand& matrix, bool is_kept);

  [[nodiscard]] bool is_kept() const { return is_kept_; }
  /// The product as it was last made. It does not read the caller's arrays.
  std::shared_ptr<ops::SparseProduct> latest();
  /// The same, or a new product if a sample of the arrays shows that they have changed.
  std::shared_ptr<ops::SparseProduct> current();
  void refresh();
  Optimization optimize(const OptimizeOptions& options);

 private:
  struct Version;
  /// What is needed to convert the matrix again.
  struct Conversion {
    ops::Target target;
    OptimizeOptions options;
  };

  std::shared_ptr<const Version> latest_version();
  std::shared_ptr<ops::SparseProduct> replace(std::shared_ptr<const Version> old);

  const bool is_kept_;
  /// Guards the members below it.
  std::mutex mutex_;
  std::shared_ptr<const Version> latest_;
  /// It is set if optimize() chose another format than CSR.
  std::optional<Conversion> conversion_;
};

}  // namespace clfit::detail
