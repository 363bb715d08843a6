// An OpenCL C program, preprocessed and parsed: the door to this room.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/options.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::frontend {

struct Unit;

/// The whole launch that a slice is part of. Dimensions that it lacks keep their defaults.
struct WholeLaunch {
  std::size_t dimensions = 1;
  std::array<std::uint64_t, 3> global{1, 1, 1};  ///< G, in work-items.
  std::array<std::uint64_t, 3> local{1, 1, 1};   ///< L.
  std::array<std::uint64_t, 3> offset{};         ///< O, the user's offset.
  /// HI: added to every native global id. A slice whose first true id is S is launched at offset S - HI.
  std::array<std::uint64_t, 3> id_base{};
};

/// Immutable, cheap to copy, and safe to share between threads.
///
/// Every text that it gives is self-contained: includes and macros are resolved, so build it without the -D
/// and -I, and #line directives make the compiler name the user's own files and lines.
class Program {
 public:
  /// Refuses with "build-error" what no compiler would preprocess (a missing header, #error), and with
  /// "source-too-large" a program past the limits in docs/files.md. It never refuses for
  /// syntax: a body that it cannot parse gives `maybe` facts, and a signature that it cannot parse gives no
  /// kernel. So before reporting that a kernel is missing, build text(): the compiler may have more to say.
  explicit Program(std::string_view text, const Options& options = {});

  /// In the order of their definitions.
  [[nodiscard]] const std::vector<KernelFacts>& kernels() const;
  /// Null if there is no such kernel.
  [[nodiscard]] const KernelFacts* find_kernel(std::string_view name) const;

  /// The program, unpatched.
  [[nodiscard]] std::string text() const;

  /// The program with `kernel` ready to run as a slice of `launch`, with the same work_dim and with a
  /// global_work_offset. Every work-item function then answers as in the whole launch, but for
  /// get_local_size and get_local_id, which answer for the slice's own local size.
  ///
  /// For each index in `biased_parameters` (global or constant pointers), in that order, a `long` parameter
  /// is appended: the byte offset in the whole array at which the buffer that is passed starts. For a
  /// pointer to numbers, vectors or structs, that must be a whole number of them.
  ///
  /// A number of `launch` appears in the text only if the kernel can ask for it, so equal texts can share a
  /// compilation. This takes time in proportion to the program: call it once per id_base, not per slice.
  [[nodiscard]] std::string sliced_text(std::string_view kernel,
                                        std::span<const std::size_t> biased_parameters,
                                        const WholeLaunch& launch) const;

  /// A probe for the layout of a parameter whose type is a record (by value, or pointed to). Parameters of
  /// one type give the same text.
  [[nodiscard]] Probe layout_probe(std::string_view kernel, std::size_t parameter) const;
  /// The parameter's type as the device that wrote `words` lays it out. Enums are signed integers, unions are
  /// opaque, and pointers have TypeKind::pointer.
  [[nodiscard]] ElementType probed_layout(std::string_view kernel, std::size_t parameter,
                                          std::span<const std::uint64_t> words) const;

  /// The syntax tree, for the other parts of this room.
  [[nodiscard]] const Unit& unit() const;

 private:
  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

}  // namespace clfit::frontend
