// The HLS tools list a control interface's registers in comments, alike in the header and in the Verilog.
// Only those comments say which registers are outputs, and what the control register's bits are.
#pragma once

#include <functional>
#include <map>

#include "accel/hls/hls_kernel.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {

inline constexpr std::size_t max_listed_registers = 1024;

struct ListedRegister {
  std::string name;
  std::uint64_t line = 0;
  std::uint64_t bits = 0;
  std::uint64_t word_count = 1;
  bool output = false;
  bool has_handshake = false;
};

struct RegisterListing {
  std::string bundle;                ///< The interface's name, in lower case, if the comments have it.
  std::optional<Protocol> protocol;  ///< Only the interface with the control register has one.
  std::map<std::uint64_t, ListedRegister> registers;  ///< The keys are the offsets of their first words.
};

/// Returns a listing for each interface, and gives `read_code` each line without its comments, with its
/// number.
std::vector<RegisterListing> read_listings(
    std::string_view bytes, const std::string& source_name,
    const std::function<void(std::string_view, std::uint64_t)>& read_code);

/// Removes the first word from `text`, and returns it.
std::string_view take_word(std::string_view& text);

[[noreturn]] void refuse_hls_file(const io::Place& place, std::string_view cause, std::string fix);

// These are the reasons that several readers have to refuse a kernel.
[[noreturn]] void refuse_without_control(const io::Place& place);
[[noreturn]] void refuse_array_in_registers(const io::Place& place);
[[noreturn]] void refuse_handshake(const io::Place& place, std::string_view port_name);
[[noreturn]] void refuse_register_count(const io::Place& place);
[[noreturn]] void refuse_third_interface(const io::Place& place);

}  // namespace clfit::accel
