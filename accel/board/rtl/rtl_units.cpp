#include "accel/board/rtl/rtl_units.hpp"

#include <fmt/format.h>
#include <verilated.h>
#include <verilated_vcd_c.h>

#include <array>
#include <exception>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "circuit_models.hpp"
#include "io/file/output/output_file.hpp"

namespace clfit::accel {
namespace {

template <class Model>
class VerilatedUnit final : public Unit {
 public:
  VerilatedUnit(VerilatedContext& context, const UnitSetup& setup, VerilatedVcdC* waveform)
      : model_(&context, setup.name.c_str()), memory_(setup.memory) {
    model_.s_bready = model_.s_rready = model_.m_awready = model_.m_wready = model_.m_arready = 1;
    if (waveform != nullptr) model_.trace(waveform, /*levels=*/99);
  }

  void begin_read(std::uint32_t offset) override {
    inputs_.s_address = offset;
    inputs_.s_arvalid = outputs_.in_access = outputs_.needs_clock = true;
  }

  void begin_write(std::uint32_t offset, std::uint32_t word) override {
    inputs_.s_address = offset;
    inputs_.s_wdata = word;
    inputs_.s_awvalid = inputs_.s_wvalid = outputs_.in_access = outputs_.needs_clock = true;
  }

  void hold_in_reset(bool held) override {
    inputs_ = {.reset = held};
    write_address_.reset();
    write_data_and_strobes_.reset();
    outputs_.needs_clock = true;
  }

  void lower_clock() override {
    model_.clock = 0;
    model_.reset = inputs_.reset;
    model_.s_awvalid = inputs_.s_awvalid;
    model_.s_wvalid = inputs_.s_wvalid;
    model_.s_arvalid = inputs_.s_arvalid;
    model_.s_awaddr = model_.s_araddr = inputs_.s_address;
    model_.s_wdata = inputs_.s_wdata;
    model_.m_bvalid = inputs_.m_bvalid;
    model_.m_rvalid = inputs_.m_rvalid;
    model_.m_rdata = inputs_.m_rdata;
    model_.eval();
    outputs_.interrupt = model_.irq;
    if (outputs_.busy && !model_.busy) ++outputs_.finished_start_count;
    outputs_.busy = model_.busy;
  }

  /// The board samples the outputs that the edge sees, so it reads them before the model is clocked.
  void raise_clock(std::uint64_t /*cycle*/) override {
    outputs_.needs_clock = !model_.ap_idle || outputs_.in_access || inputs_.reset;
    if (outputs_.in_access) follow_control_access();
    if (!inputs_.reset) serve_memory();
    model_.clock = 1;
    model_.eval();
  }

 private:
  void follow_control_access() {
    if (model_.s_awready) inputs_.s_awvalid = false;
    if (model_.s_wready) inputs_.s_wvalid = false;
    if (model_.s_arready) inputs_.s_arvalid = false;
    if (model_.s_rvalid) outputs_.word_read = model_.s_rdata;
    outputs_.in_access = !model_.s_rvalid && !model_.s_bvalid;
  }

  void serve_memory() {
    inputs_.m_rvalid = model_.m_arvalid;
    if (model_.m_arvalid) {
      inputs_.m_rdata = 0;
      memory_.read(model_.m_araddr, std::as_writable_bytes(std::span(&inputs_.m_rdata, 1)));
    }

    if (model_.m_awvalid) write_address_ = model_.m_awaddr;
    if (model_.m_wvalid) write_data_and_strobes_ = {model_.m_wdata, model_.m_wstrb};
    inputs_.m_bvalid = write_address_ && write_data_and_strobes_;
    if (!inputs_.m_bvalid) return;
    const auto [data, strobes] = *write_data_and_strobes_;
    for (unsigned byte = 0; byte < 4; ++byte) {
      if ((strobes >> byte & 1U) != 0)
        memory_.write(*write_address_ + byte, std::array{static_cast<std::byte>(data >> (8 * byte))});
    }
    write_address_.reset();
    write_data_and_strobes_.reset();
  }

  struct Inputs {
    bool reset = false;
    bool s_awvalid = false;
    bool s_wvalid = false;
    bool s_arvalid = false;
    std::uint16_t s_address = 0;
    std::uint32_t s_wdata = 0;
    bool m_bvalid = false;
    bool m_rvalid = false;
    std::uint32_t m_rdata = 0;
  };

  Model model_;
  UnitMemory& memory_;
  Inputs inputs_;
  // A write's address and data may come in different cycles.
  std::optional<std::uint64_t> write_address_;
  std::optional<std::pair<std::uint32_t, std::uint8_t>> write_data_and_strobes_;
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

struct RtlUnits::State final : Waveform {
  ~State() override { Verilated::threadContextp(&context); }
  void sample(std::uint64_t picoseconds) override {
    if (!vcd->isOpen()) vcd->open("waveform");
    vcd->dump(picoseconds);
  }
  void commit() override {
    vcd->close();
    file->commit();
  }

  VerilatedContext context;
  std::optional<WaveformFile> file;
  std::unique_ptr<VerilatedVcdC> vcd;
};

RtlUnits::RtlUnits(const std::vector<std::string>& /*places*/, const HostUnitTable& /*table*/,
                   const std::filesystem::path& waveform_path)
    : state_(std::make_unique<State>()) {
  state_->context.threads(1);
  if (waveform_path.empty()) return;
  state_->context.traceEverOn(true);
  state_->vcd = std::make_unique<VerilatedVcdC>(&state_->file.emplace(waveform_path));
}

RtlUnits::~RtlUnits() = default;

bool RtlUnits::has(std::size_t /*kernel_index*/) const { return true; }

Waveform* RtlUnits::waveform() const { return state_->vcd ? state_.get() : nullptr; }

std::unique_ptr<Unit> RtlUnits::make(const UnitSetup& setup) {
  const TableKernel& kernel = setup.kernel;
  Verilated::threadContextp(&state_->context);
  std::unique_ptr<Unit> unit;
  std::vector<std::string> choices;
  for_each_circuit_model([&]<class Model>(const char* name, bool chained) {
    const Protocol protocol = chained ? Protocol::ap_ctrl_chain : Protocol::ap_ctrl_hs;
    choices.push_back(fmt::format("{} ({})", name, protocol_name(protocol)));
    if (name != kernel.name || protocol != kernel.protocol) return;
    unit = std::make_unique<VerilatedUnit<Model>>(state_->context, setup, state_->vcd.get());
  });
  if (!unit) {
    refuse(FindingId::no_simulated_unit,
           fmt::format("the simulated board has no {} unit for kernel \"{}\".",
                       protocol_name(kernel.protocol), kernel.name),
           fmt::format("use {}; or add yours, as docs/accelerators.md describes.", fmt::join(choices, ", ")));
  }
  return unit;
}

}  // namespace clfit::accel
