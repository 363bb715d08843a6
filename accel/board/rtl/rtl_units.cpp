#include "accel/board/rtl/rtl_units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <optional>

#include "accel/board/rtl/float_cores/models.hpp"
#include "accel/board/rtl/probe.hpp"
#include "accel/board/rtl/rtl_unit.hpp"
#include "accel/hls/read_kernel.hpp"
#include "base/error.hpp"
#include "io/file/output/output_file.hpp"

namespace clfit::accel {
namespace {

class VcdWaveform final : public Waveform {
 public:
  VcdWaveform(io::OutputFile& file, const LoadedLibrary& library)
      : file_(file),
        library_(library),
        sample_(library.function<void(void*, std::uint64_t)>("clfit_sample")),
        writer_(library.function<void*(decltype(&write), void*)>("clfit_make_writer")(write, this),
                library.function<void(void*)>("clfit_destroy_writer")) {}

  [[nodiscard]] void* vcd() const { return library_.function<void*(void*)>("clfit_vcd_of")(writer_.get()); }

  void sample(std::uint64_t picoseconds) override { sample_(writer_.get(), picoseconds); }

  void commit() override {
    library_.function<void(void*)>("clfit_close_writer")(writer_.get());
    if (failure_) std::rethrow_exception(failure_);
    file_.commit();
  }

 private:
  /// Verilator's code is not made for exceptions, so a failure is kept from it until commit().
  static void write(void* target, const char* bytes, std::size_t size) {
    VcdWaveform& waveform = *static_cast<VcdWaveform*>(target);
    try {
      if (!waveform.failure_) waveform.file_.write({bytes, size});
    } catch (const Error&) {
      waveform.failure_ = std::current_exception();
    }
  }

  io::OutputFile& file_;
  LoadedLibrary library_;
  std::exception_ptr failure_;
  void (*sample_)(void*, std::uint64_t);
  LibraryObject writer_;
};

LibraryObject make_context(const LoadedLibrary& runtime) {
  return {runtime.function<void*()>("clfit_make_context")(),
          runtime.function<void(void*)>("clfit_destroy_context")};
}

/// Builds of one kernel have one name, so their registers and protocols tell them apart.
std::optional<Design> design_for(const TableKernel& kernel, const VerilogPlaces& places) {
  std::vector<Design> fitting;
  std::exception_ptr mismatch;
  for (Design& design : places.designs_of(kernel.name)) {
    TableKernel as_named_there = kernel;
    as_named_there.name = design.top;
    try {
      require_same_registers(as_named_there, design.origin);
      fitting.push_back(std::move(design));
    } catch (const Error&) {
      if (!mismatch) mismatch = std::current_exception();
    }
  }
  if (fitting.size() > 1) {
    refuse(FindingId::bad_rtl,
           fmt::format("kernel {} could be the Verilog in {} or that in {}, and they differ.", kernel.name,
                       fitting[0].origin, fitting[1].origin),
           "give --rtl only the folder of the build that you mean.");
  }
  if (fitting.empty() && mismatch) std::rethrow_exception(mismatch);
  return fitting.empty() ? std::nullopt : std::optional(std::move(fitting[0]));
}

std::string no_unit_message(const TableKernel& kernel, const VerilogPlaces& places) {
  return fmt::format("the simulated board has nothing to run kernel \"{}\" with.{}", kernel.name,
                     places.describe_without(kernel.name));
}

[[noreturn]] void refuse_missing_unit(std::string message, const TableKernel& kernel) {
  refuse(
      FindingId::no_simulated_unit, std::move(message),
      fmt::format("give its Verilog with --rtl DIR, or its OpenCL C with --source FILE.cl. If the top module "
                  "has another name, write --rtl {}=DIR.",
                  kernel.name));
}

}  // namespace

struct RtlUnits::State {
  struct Kernel {
    std::optional<std::size_t> design_index;
    std::size_t first_interface = 0;
    std::string message_if_missing;
  };

  std::vector<Kernel> kernels;
  std::vector<Design> designs;
  VerilatedLibraries libraries;
  std::optional<LibraryObject> context;
  std::optional<io::OutputFile> waveform_file;
  std::unique_ptr<Waveform> waveform;
  void* vcd = nullptr;
};

RtlUnits::RtlUnits(const std::vector<std::string>& places, const HostUnitTable& table,
                   const std::filesystem::path& waveform_path)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  const VerilogPlaces verilog(places);
  std::vector<std::string> kernel_names;
  kernel_names.reserve(table.kernels.size());
  for (const TableKernel& kernel : table.kernels) kernel_names.push_back(kernel.name);
  verilog.require_kernels_among(kernel_names);
  for (const TableKernel& kernel : table.kernels) {
    std::optional<Design> design = design_for(kernel, verilog);
    if (design) {
      state.kernels.push_back({.design_index = state.designs.size()});
      state.designs.push_back(std::move(*design));
    } else {
      state.kernels.push_back({.message_if_missing = no_unit_message(kernel, verilog)});
    }
  }
  // A source may stand in for a kernel, but not where some Verilog may have been meant for it.
  for (std::size_t index = 0; index < table.kernels.size(); ++index) {
    if (!has(index) && !verilog.are_all_used_by(state.designs))
      refuse_missing_unit(state.kernels[index].message_if_missing, table.kernels[index]);
  }
  if (state.designs.empty()) {
    if (!waveform_path.empty())
      refuse(FindingId::usage, "--waveform shows the signals of Verilog, and there is none.",
             "give it with --rtl.");
    return;
  }

  if (!waveform_path.empty()) state.waveform_file.emplace(waveform_path);
  state.libraries = load_verilated(state.designs, state.waveform_file.has_value());
  state.libraries.runtime.function<void(decltype(&float_core_result))>("clfit_set_float_arithmetic")(
      float_core_result);
  for (std::size_t index = 0; index < table.kernels.size(); ++index) {
    State::Kernel& kernel = state.kernels[index];
    if (!kernel.design_index) continue;
    const Design& design = state.designs[*kernel.design_index];
    const LibraryObject context = make_context(state.libraries.runtime);
    Circuit circuit(design, state.libraries.models[*kernel.design_index], context.get(), "probe", nullptr);
    kernel.first_interface = probe_unit(circuit, design.top, table.kernels[index], table.board);
  }
  state.context = make_context(state.libraries.runtime);
  if (!state.waveform_file) return;
  auto waveform = std::make_unique<VcdWaveform>(*state.waveform_file, state.libraries.waveform);
  state.vcd = waveform->vcd();
  state.waveform = std::move(waveform);
}

RtlUnits::~RtlUnits() = default;

bool RtlUnits::has(std::size_t kernel_index) const {
  return state_->kernels.at(kernel_index).design_index.has_value();
}

std::unique_ptr<Unit> RtlUnits::make(const UnitSetup& setup) {
  const State::Kernel& kernel = state_->kernels.at(setup.kernel_index);
  if (!kernel.design_index) refuse_missing_unit(kernel.message_if_missing, setup.kernel);
  auto circuit = std::make_unique<Circuit>(state_->designs[*kernel.design_index],
                                           state_->libraries.models[*kernel.design_index],
                                           state_->context->get(), setup.name, state_->vcd);
  return std::make_unique<RtlUnit>(std::move(circuit), kernel.first_interface, setup);
}

Waveform* RtlUnits::waveform() const { return state_->waveform.get(); }

std::string RtlUnits::summary() const { return float_core_summary(state_->designs); }

}  // namespace clfit::accel
