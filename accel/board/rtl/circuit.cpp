#include "accel/board/rtl/circuit.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {
namespace {

using AddSignal = void(void* signals, const char* name, void* place, unsigned bits, bool is_input);
using MakeModel = void*(void* context, const char* name, void* vcd, AddSignal* add, void* signals);

void add_signal(void* signals, const char* name, void* place, unsigned bits, bool is_input) {
  static_cast<Signals*>(signals)->emplace(name, Signal{static_cast<std::byte*>(place), bits, is_input});
}

}  // namespace

Circuit::Circuit(const Design& design, const LoadedLibrary& model, void* context, const std::string& name,
                 void* vcd)
    : design_(design),
      evaluate_(model.function<const char*(void*)>("clfit_evaluate")),
      model_(nullptr, model.function<void(void*)>("clfit_destroy_model")) {
  Signals signals;
  model_.reset(
      model.function<MakeModel>("clfit_make_model")(context, name.c_str(), vcd, add_signal, &signals));
  if (const auto done = signals.extract(done_signal_name)) done_ = done.mapped();
  ports_ = identify_ports(signals, design.top);
  ports_.clock_enable.set(1);
  for (const auto& [signal, is_active_low] : ports_.resets) signal.set(is_active_low ? 1 : 0);

  // The first evaluation runs $readmemh, whose paths count from the working folder.
  const io::Descriptor working_folder(::open(".", O_PATH | O_CLOEXEC));
  const bool has_entered = working_folder.is_open() && ::chdir(design.folder.c_str()) == 0;
  const char* const message = has_entered ? evaluate_(model_.get()) : nullptr;
  if (!has_entered || ::fchdir(working_folder.number()) != 0)
    refuse_rtl(design.top, "the working folder cannot be changed: " + io::system_message(errno),
               "check its permissions.");
  if (message != nullptr) {
    refuse_rtl(
        design.top, design.with_paths(message),
        fmt::format("mend that. The files of ROMs must be beside the top module's, in {}.", design.origin));
  }
}

void Circuit::set_reset(bool held) {
  constexpr int cycles = 32;
  for (const auto& [signal, is_active_low] : ports_.resets) signal.set(held != is_active_low ? 1 : 0);
  for (int cycle = 0; cycle < cycles; ++cycle) {
    set_clock(false);
    set_clock(true);
  }
}

void Circuit::fail_with(const char* message) const {
  fail(FindingId::bad_rtl,
       fmt::format("the simulation of {} stopped: {}.", design_.top, design_.with_paths(message)),
       "see why the Verilog does that.");
}

ControlMaster::ControlMaster(const AxiSignals& axi) : axi_(axi) {
  axi.bready.set(1);
  axi.rready.set(1);
  axi.wstrb.set(0xF);
}

void ControlMaster::begin_read(std::uint32_t offset) {
  axi_.araddr.set(offset);
  in_access_ = arvalid_ = true;
  drive();
}

void ControlMaster::begin_write(std::uint32_t offset, std::uint32_t word) {
  axi_.awaddr.set(offset);
  axi_.wdata.set(word);
  in_access_ = awvalid_ = wvalid_ = true;
  drive();
}

void ControlMaster::sample() {
  if (axi_.awready.is_high()) awvalid_ = false;
  if (axi_.wready.is_high()) wvalid_ = false;
  if (axi_.arready.is_high()) arvalid_ = false;
  if (axi_.rvalid.is_high()) word_read_ = static_cast<std::uint32_t>(axi_.rdata.get());
  if (axi_.rvalid.is_high() || axi_.bvalid.is_high()) in_access_ = awvalid_ = wvalid_ = arvalid_ = false;
}

void ControlMaster::drive() const {
  axi_.awvalid.set(awvalid_ ? 1 : 0);
  axi_.wvalid.set(wvalid_ ? 1 : 0);
  axi_.arvalid.set(arvalid_ ? 1 : 0);
}

}  // namespace clfit::accel
