// A user's kernel, built for one device.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clfit/kernel.hpp"
#include "device/opencl.hpp"
#include "launch/source/analysis.hpp"
#include "launch/source/variants.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::detail {

/// Its functions take the device's mutex and watch the engine's timeout themselves, except for on_device().
/// A kernel that the first of several devices cannot build gets an `engine` without that device.
struct KernelState : std::enable_shared_from_this<KernelState> {
  static std::shared_ptr<KernelState> from_source(const Engine& engine, std::string_view text,
                                                  const std::string& file_name, const std::string& name,
                                                  const KernelOptions& options);
  static std::shared_ptr<KernelState> from_binary(const Engine& engine, std::string_view binary,
                                                  const std::string& name,
                                                  const std::optional<KernelSource>& source,
                                                  bool is_same_on_ranks);
  static std::shared_ptr<KernelState> built_in(const Engine& engine, const std::string& name,
                                               const std::optional<KernelSource>& source);

  explicit KernelState(Engine owner) : engine(std::move(owner)) {}

  /// What a parameter holds or points to; a struct is laid out as the device's compiler does it.
  ElementType device_type(std::size_t parameter);

  /// The same kernel for another of the engine's devices, whose mutex the caller holds. Its device_type()
  /// needs no mutex.
  std::shared_ptr<KernelState> on_device(const Engine& device);

  /// The same kernel for `engine`, or for what is left of it without its first devices.
  std::shared_ptr<KernelState> on_engine(const Engine& other);

  /// Refuses a name or a position that the kernel lacks.
  [[nodiscard]] std::size_t position_of(std::string_view parameter) const;

  /// Whether clfit can change the kernel, to give it true ids and guards.
  [[nodiscard]] bool can_be_rewritten() const { return analysis && !is_binary; }

  /// Whether what clfit was given determines the kernel's code. That of a built-in kernel may change unseen.
  [[nodiscard]] bool holds_its_logic() const;

  Engine engine;
  KernelOptions options;
  bool is_binary = false;                  ///< A built-in kernel counts as one.
  std::uint64_t binary_hash = 0;           ///< It is zero for a built-in kernel.
  bool is_same_on_ranks = false;           ///< Ranks compare `binary_hash`.
  std::shared_ptr<const tree::Unit> unit;  ///< It is null for a binary without its source.
  /// It is null unless the source shows all that the kernel does.
  std::shared_ptr<const launch::KernelAnalysis> analysis;
  /// For a binary with a source but no analysis, a clause that says why.
  std::string why_unproved;
  /// For a binary whose source shows that it must be started exactly once, a clause that says why.
  std::string why_one_launch;
  launch::KernelVariants variants;  ///< The device's mutex guards it.
  std::string compiler_flags;       ///< The flags of `options` that the preprocessor did not take.
  device::ProgramHandle program;    ///< It is built from the source as it is, without any change.
  /// Every parameter has a name: "arg0" and so on where the binary does not tell.
  KernelFacts facts;
  /// What messages call each parameter. Every launch needs them, so they are made once.
  std::vector<std::string> descriptions;
  std::uint64_t max_group_items = 1;
  /// The runtime's own figure for that, which may be too low.
  std::uint64_t promised_group_items = 1;
  /// Whether the kernel is a task, which has no work-item ids and loops over its data itself. It is `maybe`
  /// for an accelerator's binary with groups of one work-item: no query tells a task from such a kernel.
  Seen is_task = Seen::no;

 private:
  /// Builds the kernel for a device whose mutex the caller holds.
  using Recipe = std::function<std::shared_ptr<KernelState>(const Engine& device)>;

  static std::shared_ptr<KernelState> make(const Engine& engine, Recipe recipe);
  static std::shared_ptr<KernelState> make_on(const Engine& engine,
                                              const std::shared_ptr<const Recipe>& recipe);
  void probe_type(std::size_t parameter);

  /// It is kept only if the engine has other devices.
  std::shared_ptr<const Recipe> recipe_;
  /// It has an entry for each of the engine's further devices, guarded by that device's mutex.
  std::vector<std::shared_ptr<KernelState>> on_peers_;
  bool has_all_types_ = false;
  std::map<std::size_t, ElementType> probed_types_;
};

}  // namespace clfit::detail
