// Supplies Verilog in place of the floating-point cores that a design instantiates and only describes.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "accel/board/rtl/design.hpp"
#include "accel/board/rtl/verilog_text.hpp"
#include "accel/hls/generated_files.hpp"

namespace clfit::accel {

/// Whether Vivado wrote this Verilog for a core, and it cannot be simulated: a stub, an encrypted netlist, or
/// a wrapper around a module that the user has not modelled.
bool is_hollow_float_core(const std::filesystem::path& file_name, const VerilogText& scan,
                          const std::function<bool(const std::string&)>& is_defined);

class FloatCoreModels {
 public:
  /// `files` must outlive this.
  void add_place(const GeneratedFiles& files);

  /// Adds a model of that module to the design, or the reason why there is none, if a file describes it as a
  /// core. The descriptions that are nearest to `user`, the file of `place` that instantiates it, count.
  void supply(const std::string& module_name, const GeneratedFiles& place, const std::filesystem::path& user,
              Design& design) const;

 private:
  struct Candidate {
    const GeneratedFiles* place;
    std::filesystem::path name;
  };

  std::map<std::string, std::vector<Candidate>> candidates_;  ///< By the module that a file is named for.
};

/// A line that says where models stood in, or nothing.
std::string float_core_summary(const std::vector<Design>& designs);

}  // namespace clfit::accel
