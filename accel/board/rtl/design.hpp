// Finds the Verilog of a kernel among the folders and archives that the user names.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "accel/board/rtl/float_cores/float_core.hpp"
#include "accel/board/rtl/temporary_folder.hpp"

namespace clfit::accel {

struct DesignFile {
  std::string path;  ///< As the user knows it.
  std::string name;  ///< Plain, and unique in the design. Includes are rewritten to these names.
  std::string text;
  std::string place_path;
  bool is_included = false;
};

/// A top module, and all the files that it needs.
struct Design {
  std::string top;
  std::vector<DesignFile> files;  ///< In the order of compilation.
  /// Where the top module's file is, with the ROMs' files. An archive's is unpacked.
  std::filesystem::path folder;
  std::shared_ptr<TemporaryFolder> unpacked;
  std::string origin;  ///< That folder, or the archive.
  /// The names of the files that tell of modules which are not Verilog: VHDL, and scripts for a vendor's IP.
  std::vector<std::string> other_paths;
  /// The modules that are clfit's models of a vendor's cores, and what to say of those that have no model.
  std::map<std::string, FloatCore> float_cores;
  std::map<std::string, std::string> uncovered_cores;

  /// Puts the user's paths in place of the files' names.
  [[nodiscard]] std::string with_paths(std::string message) const;
};

class VerilogPlaces {
 public:
  /// Each is a folder or an archive, with or without "KERNEL=" before it.
  explicit VerilogPlaces(const std::vector<std::string>& arguments);
  ~VerilogPlaces();

  /// The design that each place has for the kernel, without repeats. Its top module has the kernel's name, or
  /// is the one that nothing uses in a place that was given for that kernel.
  [[nodiscard]] std::vector<Design> designs_of(const std::string& kernel_name) const;

  /// Refuses a place that was given for another kernel than these.
  void require_kernels_among(const std::vector<std::string>& kernel_names) const;

  /// Whether each place has given a file to one of the designs.
  [[nodiscard]] bool are_all_used_by(const std::vector<Design>& designs) const;

  /// Says what the places hold in place of that kernel, as a sentence. It is empty without places.
  [[nodiscard]] std::string describe_without(const std::string& kernel_name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace clfit::accel
