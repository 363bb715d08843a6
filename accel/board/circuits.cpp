#include "accel/board/circuits.hpp"

#include <fmt/format.h>
#include <verilated.h>
#include <verilated_vcd_c.h>

#include <cstring>
#include <exception>
#include <vector>

#include "base/error.hpp"
#include "circuit_models.hpp"
#include "io/file/output/output_file.hpp"

namespace clfit::accel {
namespace {

template <class Model>
class VerilatedUnit final : public SimulatedUnit {
 public:
  VerilatedUnit(VerilatedContext& context, const std::string& name, VerilatedVcdC* waveform)
      : model_(&context, name.c_str()) {
    model_.s_bready = model_.s_rready = model_.m_awready = model_.m_wready = model_.m_arready = 1;
    if (waveform != nullptr) model_.trace(waveform, /*levels=*/99);
  }

  void settle() override {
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
    interrupt_ = model_.irq;
    busy_ = model_.busy;
  }

  /// The board samples the outputs that the edge sees, so it reads them before the model is clocked.
  void raise_clock(const UnitMemory& memory) override {
    needs_clock_ = !model_.ap_idle || in_access_ || inputs_.reset;
    if (in_access_) follow_control_access();
    if (!inputs_.reset) serve_memory(memory);
    model_.clock = 1;
    model_.eval();
  }

 private:
  void follow_control_access() {
    if (model_.s_awready) inputs_.s_awvalid = false;
    if (model_.s_wready) inputs_.s_wvalid = false;
    if (model_.s_arready) inputs_.s_arvalid = false;
    if (model_.s_rvalid) word_read_ = model_.s_rdata;
    in_access_ = !model_.s_rvalid && !model_.s_bvalid;
  }

  void serve_memory(const UnitMemory& memory) {
    inputs_.m_rvalid = model_.m_arvalid;
    if (model_.m_arvalid) {
      inputs_.m_rdata = 0;
      if (const std::byte* word = word_at(memory, model_.m_araddr)) std::memcpy(&inputs_.m_rdata, word, 4);
    }

    if (model_.m_awvalid) write_address_ = model_.m_awaddr;
    if (model_.m_wvalid) write_data_and_strobes_ = {model_.m_wdata, model_.m_wstrb};
    inputs_.m_bvalid = write_address_ && write_data_and_strobes_;
    if (!inputs_.m_bvalid) return;
    std::byte* const word = word_at(memory, *write_address_);
    const auto [data, strobes] = *write_data_and_strobes_;
    for (unsigned byte = 0; word != nullptr && byte < 4; ++byte) {
      if ((strobes >> byte & 1U) != 0) word[byte] = static_cast<std::byte>(data >> (8 * byte));
    }
    write_address_.reset();
    write_data_and_strobes_.reset();
  }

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

void SimulatedUnit::begin_read(std::uint16_t offset) {
  inputs_.s_address = offset;
  inputs_.s_arvalid = in_access_ = needs_clock_ = true;
}

void SimulatedUnit::begin_write(std::uint16_t offset, std::uint32_t word) {
  inputs_.s_address = offset;
  inputs_.s_wdata = word;
  inputs_.s_awvalid = inputs_.s_wvalid = in_access_ = needs_clock_ = true;
}

void SimulatedUnit::hold_in_reset(bool held) {
  inputs_ = {.reset = held};
  write_address_.reset();
  write_data_and_strobes_.reset();
  needs_clock_ = true;
}

std::byte* SimulatedUnit::word_at(const UnitMemory& memory, std::uint64_t address) {
  const std::uint64_t offset = address - memory.address;
  if (offset <= memory.bytes.size() - 4) return memory.bytes.data() + offset;
  faulted_ = true;
  return nullptr;
}

struct Circuits::State {
  VerilatedContext context;
  std::vector<std::unique_ptr<SimulatedUnit>> units;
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

SimulatedUnit& Circuits::add(const TableKernel& kernel, const std::string& instance_name) {
  Verilated::threadContextp(&state_->context);
  std::unique_ptr<SimulatedUnit> unit;
  std::vector<std::string> choices;
  for_each_circuit_model([&]<class Model>(const char* name, bool chained) {
    const Protocol protocol = chained ? Protocol::ap_ctrl_chain : Protocol::ap_ctrl_hs;
    choices.push_back(fmt::format("{} ({})", name, protocol_name(protocol)));
    if (name != kernel.name || protocol != kernel.protocol) return;
    unit = std::make_unique<VerilatedUnit<Model>>(state_->context, instance_name, state_->waveform.get());
  });
  if (!unit) {
    refuse(FindingId::no_simulated_unit,
           fmt::format("the simulated board has no {} unit for kernel \"{}\".",
                       protocol_name(kernel.protocol), kernel.name),
           fmt::format("use {}; or add yours, as docs/accelerators.md describes.", fmt::join(choices, ", ")));
  }
  return *state_->units.emplace_back(std::move(unit));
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
