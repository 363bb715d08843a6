#include "accel/board/rtl/design.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "accel/board/rtl/float_cores/models.hpp"
#include "accel/board/rtl/verilog_text.hpp"
#include "accel/hls/generated_files.hpp"
#include "accel/table/table.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {

namespace fs = std::filesystem;

struct VerilogPlace;

struct PlacedFile {
  const VerilogPlace* place;
  fs::path name;
  VerilogText scan;

  [[nodiscard]] bool is_beside(const PlacedFile& other) const {
    return place == other.place && name.parent_path() == other.name.parent_path();
  }
};

struct VerilogPlace {
  std::string kernel_name;  ///< Empty unless the user named one.
  std::string path;
  GeneratedFiles files;
  std::deque<PlacedFile> verilog;
};

namespace {

bool has_extension(const fs::path& name, std::initializer_list<std::string_view> extensions) {
  return std::ranges::find(extensions, lower_case(name.extension().string())) != extensions.end();
}

PlacedFile scan_placed_file(const VerilogPlace& place, const std::string& name) {
  return {&place, name, scan_verilog(place.files.read(name), place.files.source_name(name))};
}

VerilogPlace open_place(const std::string& argument) {
  std::error_code absent;
  const std::size_t equals = fs::exists(argument, absent) ? std::string::npos : argument.find('=');
  const bool names_kernel = equals != std::string::npos && is_identifier(argument.substr(0, equals));
  const std::string path = argument.substr(names_kernel ? equals + 1 : 0);
  if (!fs::is_directory(path, absent) && !is_archive(path)) {
    io::refuse_at(
        {path}, FindingId::bad_rtl,
        fs::exists(path, absent) ? "it is neither a folder nor an .xo file" : "there is no such folder",
        "give --rtl the folder that has the kernel's Verilog, such as solution1/syn/verilog.");
  }
  return {names_kernel ? argument.substr(0, equals) : "", path, GeneratedFiles(path)};
}

/// The modules that look like units: they have AXI signals, and no file beside theirs uses them.
std::set<std::string> unused_modules(const VerilogPlace& place) {
  std::set<std::string> names;
  for (const PlacedFile& file : place.verilog) {
    if (!file.scan.has_axi_signals && file.scan.includes.empty()) continue;
    for (const std::string& module : file.scan.modules) {
      const auto uses = [&](const PlacedFile& other) {
        return &other != &file && other.is_beside(file) && other.scan.used.contains(module);
      };
      // A file of several modules is a library, unless it is named for this one.
      if ((file.scan.modules.size() == 1 || file.name.stem() == module) &&
          std::ranges::none_of(place.verilog, uses))
        names.insert(module);
    }
  }
  return names;
}

/// A header has lost the case of a kernel's letters, and some tools double its name.
std::optional<std::string> top_module_in(const VerilogPlace& place, const std::string& kernel_name) {
  if (!place.kernel_name.empty() && place.kernel_name != kernel_name) return std::nullopt;
  for (const PlacedFile& file : place.verilog) {
    if (file.scan.modules.contains(kernel_name)) return kernel_name;
  }
  for (const std::string& name : {kernel_name, fmt::format("{0}_{0}", kernel_name)}) {
    for (const PlacedFile& file : place.verilog) {
      const auto found = std::ranges::find(file.scan.modules, lower_case(name), lower_case);
      if (found != file.scan.modules.end()) return *found;
    }
  }
  if (place.kernel_name.empty()) return std::nullopt;
  const std::set<std::string> unused = unused_modules(place);
  if (unused.size() == 1 && is_identifier(*unused.begin())) return *unused.begin();
  io::refuse_at(
      {place.path}, FindingId::bad_rtl,
      unused.empty() ? "it has no Verilog module with AXI ports"
                     : fmt::format("any of {} could be the top module", fmt::join(unused, ", ")),
      "give a folder with the Verilog of one kernel, or name the top module as the kernel is named.");
}

/// A solution has copies of its Verilog for export and for simulation, which may be older than syn/verilog.
std::vector<const PlacedFile*> top_files_in(const VerilogPlace& place, const std::string& top) {
  const auto rank = [](const PlacedFile* file) {
    const std::string folder = "/" + file->name.parent_path().string();
    return folder == "/" ? 0 : folder.ends_with("/syn/verilog") ? 1 : 2;
  };
  std::vector<const PlacedFile*> files;
  for (const PlacedFile& file : place.verilog) {
    if (file.scan.modules.contains(top)) files.push_back(&file);
  }
  const int best = rank(std::ranges::min(files, {}, rank));
  std::erase_if(files, [&](const PlacedFile* file) { return rank(file) != best; });
  return files;
}

/// Gathers the files that a top module needs. Those beside its own win, then those of other places.
class DesignGatherer {
 public:
  DesignGatherer(const std::deque<VerilogPlace>& places, const PlacedFile& top_file) : top_file_(top_file) {
    for (const VerilogPlace& place : places) {
      if (&place != top_file.place) places_.push_back(&place);
    }
    places_.push_back(top_file.place);
    for (const PlacedFile& file : top_file.place->verilog) {
      if (file.is_beside(top_file)) offer(file);
    }
    for (const VerilogPlace* place : places_) {
      for (const PlacedFile& file : place->verilog) offer(file);
    }
  }

  Design gather(const std::string& top) {
    for (const PlacedFile* file : definitions_.at(top)) take(*file);
    for (const PlacedFile& file : top_file_.place->verilog) {
      if (file.is_beside(top_file_) && file.scan.modules.empty() && file.scan.defines_macros &&
          has_extension(file.name, {".v", ".sv"}))
        take(file);
    }
    // The list grows while it is read.
    for (std::size_t index = 0; index < taken_.size(); ++index) follow(index);

    Design design{.top = top};
    // A file of macros, and then a package, must come before the files that use them.
    std::ranges::stable_sort(taken_, {}, [](const Taken& each) {
      return each.file->scan.modules.empty() ? 0 : each.file->scan.defines_package ? 1 : 2;
    });
    for (Taken& each : taken_) design.files.push_back(std::move(each.result));
    for (const VerilogPlace* place : places_) {
      for (const std::string& name : place->files.names()) {
        if (has_extension(name, {".vhd", ".vhdl", ".tcl", ".xci"})) design.other_paths.push_back(name);
      }
    }
    supply_float_cores(design);
    return design;
  }

 private:
  struct Taken {
    const PlacedFile* file;
    DesignFile result;
  };

  [[nodiscard]] bool is_defined(const std::string& module) const {
    return std::ranges::any_of(places_, [&](const VerilogPlace* place) {
      return std::ranges::any_of(place->verilog,
                                 [&](const PlacedFile& file) { return file.scan.modules.contains(module); });
    });
  }

  void supply_float_cores(Design& design) const {
    FloatCoreModels models;
    for (const VerilogPlace* place : places_) models.add_place(place->files);
    for (const Taken& each : taken_) {
      for (const std::string& name : each.file->scan.used) {
        if (!definitions_.contains(name))
          models.supply(name, each.file->place->files, each.file->name, design);
      }
    }
  }

  void offer(const PlacedFile& file) {
    if (&file != &top_file_ &&
        is_hollow_float_core(file.name, file.scan, [&](const std::string& name) { return is_defined(name); }))
      return;
    for (const std::string& module : file.scan.modules) {
      std::vector<const PlacedFile*>& files = definitions_[module];
      const auto is_copy = [&](const PlacedFile* other) { return other->scan.text == file.scan.text; };
      // Verilator refuses two that differ.
      if (files.empty() || (files[0]->is_beside(file) && std::ranges::none_of(files, is_copy)))
        files.push_back(&file);
    }
  }

  DesignFile& take(const PlacedFile& file) {
    const auto known = std::ranges::find(taken_, &file, &Taken::file);
    if (known != taken_.end()) return known->result;
    std::string name = fmt::format("f{}_{}", taken_.size(), file.name.stem().string().substr(0, 100));
    std::ranges::replace_if(
        name,
        [](char letter) {
          return !is_identifier(std::string{'_', letter});
        },
        '_');
    name += has_extension(file.name, {".v"}) ? ".v" : ".sv";
    taken_.push_back(
        {&file, {file.place->files.source_name(file.name), name, file.scan.text, file.place->path}});
    return taken_.back().result;
  }

  void follow(std::size_t index) {
    const PlacedFile& file = *taken_[index].file;
    for (const std::string& name : file.scan.used) {
      const auto found = definitions_.find(name);
      if (found == definitions_.end() || file.scan.modules.contains(name)) continue;
      for (const PlacedFile* definition : found->second) take(*definition);
    }
    for (auto include = file.scan.includes.rbegin(); include != file.scan.includes.rend(); ++include) {
      const PlacedFile* const included = find_included(file, include->name);
      // It may be in a branch that is not taken. A name that leads nowhere keeps Verilator from reading a
      // file that the cache would not know of.
      std::string name = "not-found/" + fs::path(include->name).filename().string();
      if (included != nullptr) {
        DesignFile& result = take(*included);
        result.is_included = true;
        name = result.name;
      }
      taken_[index].result.text.replace(include->position, include->name.size(), name);
    }
  }

  const PlacedFile* find_included(const PlacedFile& from, const fs::path& name) {
    const std::string beside = (from.name.parent_path() / name).lexically_normal();
    const std::vector<std::string>& own_names = from.place->files.names();
    if (std::ranges::find(own_names, beside) != own_names.end()) return &file_in(*from.place, beside);
    for (const VerilogPlace* place : places_) {
      for (const std::string& other : place->files.names()) {
        if (fs::path(other).filename() == name.filename()) return &file_in(*place, other);
      }
    }
    return nullptr;
  }

  const PlacedFile& file_in(const VerilogPlace& place, const std::string& name) {
    for (const std::deque<PlacedFile>* files : {&place.verilog, &std::as_const(headers_)}) {
      for (const PlacedFile& file : *files) {
        if (file.place == &place && file.name == name) return file;
      }
    }
    return headers_.emplace_back(scan_placed_file(place, name));
  }

  const PlacedFile& top_file_;
  std::vector<const VerilogPlace*> places_;
  std::map<std::string, std::vector<const PlacedFile*>> definitions_;
  std::deque<PlacedFile> headers_;
  std::deque<Taken> taken_;
};

void locate_design(Design& design, const PlacedFile& top_file) {
  const VerilogPlace& place = *top_file.place;
  const fs::path folder = top_file.name.parent_path();
  if (fs::is_directory(place.path)) {
    design.origin = folder.empty() ? fs::path(place.path) : place.path / folder;
    design.folder = design.origin;
    return;
  }
  design.origin = place.path;
  design.unpacked = std::make_shared<TemporaryFolder>();
  design.folder = design.unpacked->path();
  for (const fs::path name : place.files.names()) {
    if (name.parent_path() == folder && !has_extension(name, {".v", ".sv", ".vhd"}))
      design.unpacked->write(name.filename(), place.files.read(name));
  }
}

/// ROMs are part of a design, so two copies differ if any file of data beside them does.
bool is_same_design(const Design& one, const Design& other) {
  const auto data_of = [](const Design& design) {
    std::map<std::string, std::string> data;
    const GeneratedFiles files(design.folder);
    for (const std::string& name : files.names()) {
      if (has_extension(name, {".dat", ".mem", ".hex"}) && !fs::path(name).has_parent_path())
        data[name] = files.read(name);
    }
    return data;
  };
  return std::ranges::equal(one.files, other.files, {}, &DesignFile::text, &DesignFile::text) &&
         data_of(one) == data_of(other);
}

}  // namespace

std::string Design::with_paths(std::string message) const {
  for (const DesignFile& file : files) {
    for (std::size_t at = 0; (at = message.find(file.name, at)) != std::string::npos; at += file.path.size())
      message.replace(at, file.name.size(), file.path);
  }
  constexpr std::string_view mark = "not-found/";
  for (std::size_t at = 0; (at = message.find(mark, at)) != std::string::npos;)
    message.erase(at, mark.size());
  return message;
}

struct VerilogPlaces::State {
  std::deque<VerilogPlace> places;
};

VerilogPlaces::VerilogPlaces(const std::vector<std::string>& arguments) : state_(std::make_unique<State>()) {
  for (const std::string& argument : arguments) {
    VerilogPlace& place = state_->places.emplace_back(open_place(argument));
    for (const std::string& name : place.files.names()) {
      if (has_extension(name, {".v", ".sv", ".vh", ".svh"}))
        place.verilog.push_back(scan_placed_file(place, name));
    }
  }
}

VerilogPlaces::~VerilogPlaces() = default;

std::vector<Design> VerilogPlaces::designs_of(const std::string& kernel_name) const {
  std::vector<Design> designs;
  for (const VerilogPlace& place : state_->places) {
    const std::optional<std::string> top = top_module_in(place, kernel_name);
    if (!top) continue;
    for (const PlacedFile* file : top_files_in(place, *top)) {
      Design design = DesignGatherer(state_->places, *file).gather(*top);
      locate_design(design, *file);
      if (std::ranges::none_of(designs, [&](const Design& other) { return is_same_design(design, other); }))
        designs.push_back(std::move(design));
    }
  }
  return designs;
}

void VerilogPlaces::require_kernels_among(const std::vector<std::string>& kernel_names) const {
  for (const VerilogPlace& place : state_->places) {
    if (place.kernel_name.empty() || std::ranges::find(kernel_names, place.kernel_name) != kernel_names.end())
      continue;
    refuse(FindingId::usage,
           fmt::format("--rtl names a kernel {}, which the table lacks.", place.kernel_name),
           fmt::format("name one of {}.", fmt::join(kernel_names, ", ")));
  }
}

bool VerilogPlaces::are_all_used_by(const std::vector<Design>& designs) const {
  std::set<std::string> used;
  for (const Design& design : designs) {
    for (const DesignFile& file : design.files) used.insert(file.place_path);
  }
  return std::ranges::all_of(state_->places,
                             [&](const VerilogPlace& place) { return used.contains(place.path); });
}

std::string VerilogPlaces::describe_without(const std::string& kernel_name) const {
  std::string text;
  for (const VerilogPlace& place : state_->places) {
    const std::set<std::string> unused = unused_modules(place);
    if (std::ranges::any_of(place.files.names(), [&](const fs::path& name) {
          return has_extension(name, {".vhd", ".vhdl"}) &&
                 lower_case(name.stem().string()) == lower_case(kernel_name);
        })) {
      text += fmt::format(" {} has it in VHDL, which Verilator cannot read; HLS tools write Verilog as well.",
                          place.path);
    } else if (unused.empty()) {
      text += fmt::format(" {} has no Verilog module of that name.", place.path);
    } else {
      text += fmt::format(" {} has {}.", place.path, fmt::join(unused, ", "));
    }
  }
  return text;
}

}  // namespace clfit::accel
