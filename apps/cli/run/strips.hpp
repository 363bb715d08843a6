// What --strips, --matrix, --table and --part give a kernel.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clfit/strips.hpp"
#include "cli/printing.hpp"
#include "cli/run/flags.hpp"

namespace clfit::cli {

/// Whether the parameter's input or output has the window [strips].
bool is_cut_into_strips(const ParameterFlags& given);

class RunStrips {
 public:
  /// Refuses flags that are malformed or do not go together. It reads no file yet.
  RunStrips(const ArgumentFlags& flags, const std::vector<ParameterFlags>& sorted);

  /// Reads the matrix or the offsets. `record_count` is the length of the arrays with the window [strips].
  void read_files(std::optional<std::size_t> record_count);

  /// It is zero if the launch has no strips.
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] const CsrArrays* matrix() const { return matrix_strips_ ? &matrix_ : nullptr; }

  /// The argument of a parameter that has a --table or a --part.
  [[nodiscard]] Argument argument_for(std::size_t position) const;

  /// Calls `make` with the window that the text stands for, which may be the text itself.
  template <class Make>
  Argument with_window(const std::string& text, Make make) const {
    const std::string word = trimmed(text);
    if (matrix_strips_ && word == "rows") return make(Along::rows);
    if (matrix_strips_ && word == "columns") return make(Along::columns);
    if (!offsets_.records.empty() && word == "strips") return make(offsets_);
    return make(text);
  }

 private:
  struct Parts {
    std::vector<MatrixPart> fields;
    /// The command line states it.
    std::optional<ElementType> type;
  };

  void add_parts(std::size_t position, const ParameterFlags& given);
  void read_matrix();

  std::string matrix_path_;
  std::string offsets_path_;
  std::size_t count_ = 0;
  /// These two are by the parameters' positions.
  std::map<std::size_t, Argument> tables_;
  std::map<std::size_t, Parts> parts_;
  /// What the kernel takes the matrix's values as. It is opaque if no parameter tells.
  ElementType value_type_;
  CsrArrays matrix_;
  std::optional<MatrixStrips> matrix_strips_;
  StripOffsets offsets_;
};

}  // namespace clfit::cli
