#include "layers/board/shared/run_files.hpp"

#include <fstream>
#include <iomanip>
#include <sstream>

#include "base/error.hpp"

namespace clfit::layer::board {
namespace {

constexpr const char* description_file = "/board";
constexpr const char* findings_file = "/findings";

/// Each transfer() writes its value to a std::ostream, or reads it from a std::istream.
void transfer(std::ostream& out, std::uint64_t& number) { out << number << ' '; }
void transfer(std::istream& in, std::uint64_t& number) { in >> number; }
void transfer(std::ostream& out, std::string& text) { out << std::quoted(text) << ' '; }
void transfer(std::istream& in, std::string& text) { in >> std::quoted(text); }

void transfer_all(auto& stream, auto&... values) { (transfer(stream, values), ...); }

template <class Item>
std::vector<Item>& transfer_size(auto& stream, std::vector<Item>& items) {
  std::uint64_t count = items.size();
  transfer(stream, count);
  items.resize(count);
  return items;
}

void transfer_description(auto& stream, BoardDescription& board) {
  transfer_all(stream, board.memory_path, board.platform_name, board.address, board.data_bytes,
               board.external_address, board.external_bytes, board.argument_stride, board.clock_hertz);
  for (KernelDescription& kernel : transfer_size(stream, board.kernels)) {
    transfer_all(stream, kernel.name, kernel.built_in_name, kernel.id);
    for (std::uint64_t& size : kernel.required_local_size) transfer(stream, size);
    for (ArgumentDescription& argument : transfer_size(stream, kernel.arguments))
      transfer_all(stream, argument.name, argument.type, argument.scalar_bytes);
  }
}

bool transfer_finding(auto& stream, Finding& finding) {
  auto severity = static_cast<std::uint64_t>(finding.severity);
  transfer_all(stream, severity, finding.id, finding.message, finding.fix);
  finding.severity = static_cast<Severity>(severity);
  return !stream.fail();
}

}  // namespace

void write_description(const std::string& run_folder, BoardDescription description) {
  std::ofstream file(run_folder + description_file);
  transfer_description(file, description);
  if (file.flush()) return;
  refuse(FindingId::cannot_start_client, "the board's description cannot be written in " + run_folder + ".",
         "point TMPDIR at a folder that has space.");
}

std::optional<BoardDescription> read_description(const std::string& run_folder) {
  std::ifstream file(run_folder + description_file);
  BoardDescription description;
  transfer_description(file, description);
  return file ? std::optional(description) : std::nullopt;
}

void append_finding(const std::string& run_folder, Finding finding) {
  std::ostringstream record;
  transfer_finding(record, finding);
  // One write keeps the record whole.
  std::ofstream(run_folder + findings_file, std::ios::app) << record.str();
}

std::vector<Finding> read_findings(const std::string& run_folder) {
  std::ifstream file(run_folder + findings_file);
  std::vector<Finding> findings;
  for (Finding finding; transfer_finding(file, finding);) findings.push_back(finding);
  return findings;
}

}  // namespace clfit::layer::board
