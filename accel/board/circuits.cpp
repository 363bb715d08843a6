#include "accel/board/circuits.hpp"

#include <fmt/format.h>
#include <verilated.h>
#include <verilated_vcd_c.h>

#include <exception>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "circuit_models.hpp"
#include "io/file/output/output_file.hpp"

namespace clfit::accel {
namespace {

template <class Model>
class VerilatedCircuit final : public Circuit {
 public:
  VerilatedCircuit(VerilatedContext& context, const std::string& name, VerilatedVcdC* waveform)
      : model_(&context, name.c_str()) {
    model_.s_bready = model_.s_rready = model_.m_awready = model_.m_wready = model_.m_arready = 1;
    if (waveform != nullptr) model_.trace(waveform, /*levels=*/99);
  }

  void settle(const UnitInputs& inputs, UnitOutputs& outputs) override {
    model_.clock = 0;
    model_.reset = inputs.reset;
    model_.s_awvalid = inputs.s_awvalid;
    model_.s_wvalid = inputs.s_wvalid;
    model_.s_arvalid = inputs.s_arvalid;
    model_.s_awaddr = model_.s_araddr = inputs.s_address;
    model_.s_wdata = inputs.s_wdata;
    model_.m_bvalid = inputs.m_bvalid;
    model_.m_rvalid = inputs.m_rvalid;
    model_.m_rdata = inputs.m_rdata;
    model_.eval();
    outputs = {.irq = model_.irq != 0,
               .busy = model_.busy != 0,
               .ap_idle = model_.ap_idle != 0,
               .s_awready = model_.s_awready != 0,
               .s_wready = model_.s_wready != 0,
               .s_bvalid = model_.s_bvalid != 0,
               .s_arready = model_.s_arready != 0,
               .s_rvalid = model_.s_rvalid != 0,
               .s_rdata = model_.s_rdata,
               .m_awvalid = model_.m_awvalid != 0,
               .m_wvalid = model_.m_wvalid != 0,
               .m_arvalid = model_.m_arvalid != 0,
               .m_wstrb = model_.m_wstrb,
               .m_wdata = model_.m_wdata,
               .m_awaddr = model_.m_awaddr,
               .m_araddr = model_.m_araddr};
  }

  void raise_clock() override {
    model_.clock = 1;
    model_.eval();
  }

 private:
  Model model_;
};

}  // namespace

/// Verilator ends the process when a write fails, so the failure is kept from it until commit().
class WaveformFile final : public VerilatedVcdFile {
 public:
  explicit WaveformFile(const std::filesystem::path& path) : file_(path) {}

  bool open(const std::string& /*name*/) override { return true; }
  void close() override {}

  ssize_t write(const char* bytes, ssize_t size) override {
    try {
      if (!failure_) file_.write({bytes, static_cast<std::size_t>(size)});
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
    return size;
  }

  void commit() {
    if (failure_) std::rethrow_exception(failure_);
    file_.commit();
  }

 private:
  io::OutputFile file_;
  std::exception_ptr failure_;
};

struct Circuits::State {
  VerilatedContext context;
  std::vector<std::unique_ptr<Circuit>> circuits;
  std::optional<WaveformFile> file;
  std::unique_ptr<VerilatedVcdC> waveform;
};

Circuits::Circuits(const std::filesystem::path& waveform_path)
    : state_(std::make_unique<State>()), records_waveform_(!waveform_path.empty()) {
  state_->context.threads(1);
  if (!records_waveform_) return;
  state_->context.traceEverOn(true);
  state_->waveform = std::make_unique<VerilatedVcdC>(&state_->file.emplace(waveform_path));
}

Circuits::~Circuits() { Verilated::threadContextp(&state_->context); }

Circuit& Circuits::add(const std::string& kernel_name, bool chained, const std::string& instance_name) {
  Verilated::threadContextp(&state_->context);
  std::unique_ptr<Circuit> circuit;
  std::vector<std::string> choices;
  for_each_circuit_model([&]<class Model>(const char* name, bool model_is_chained) {
    choices.push_back(fmt::format("{} ({})", name, model_is_chained ? "ap_ctrl_chain" : "ap_ctrl_hs"));
    if (name != kernel_name || model_is_chained != chained) return;
    circuit =
        std::make_unique<VerilatedCircuit<Model>>(state_->context, instance_name, state_->waveform.get());
  });
  if (!circuit) {
    refuse(FindingId::no_simulated_unit,
           fmt::format("the simulated board has no {} unit for kernel \"{}\".",
                       chained ? "ap_ctrl_chain" : "ap_ctrl_hs", kernel_name),
           fmt::format("use {}; or add yours, as docs/accelerators.md describes.", fmt::join(choices, ", ")));
  }
  return *state_->circuits.emplace_back(std::move(circuit));
}

void Circuits::sample_waveform(std::uint64_t picoseconds) {
  if (!state_->waveform->isOpen()) state_->waveform->open("waveform");
  state_->waveform->dump(picoseconds);
}

void Circuits::commit_waveform() {
  if (!records_waveform_) return;
  records_waveform_ = false;
  state_->waveform->close();
  state_->file->commit();
}

}  // namespace clfit::accel
