#include <CLI/CLI.hpp>

#include <iostream>
#include <optional>

#include "bench/suites.hpp"
#include "io/file/output/output_file.hpp"

namespace clfit::bench {
namespace {

struct Suite {
  const char* name;
  const char* description;
  void (*run)(const Settings&, Results&);
};

constexpr std::array suites{
    Suite{"blur", "Gaussian blur beside a copy, OpenCV and NPP", run_blur_suite},
    Suite{"sparse", "Sparse multiply beside Eigen, ViennaCL and cuSPARSE", run_sparse_suite},
    Suite{"stream", "Jobs above the budget, beside the bus or the unsliced run", run_stream_suite},
    Suite{"devices", "Jobs on all devices, beside the strongest alone", run_devices_suite},
    Suite{"gemm", "Dense multiply beside OpenBLAS, CLBlast and cuBLAS", run_gemm_suite},
    Suite{"launch", "What clfit adds to a launch, beside hand-written host code", run_launch_suite},
    Suite{"check", "A program under clfit check, beside itself unchecked and under Oclgrind",
          run_check_suite},
};

int run_chosen_suite(int argc, char** argv) {
  CLI::App app("Measures clfit beside its peers.", "clfit-bench");
  app.require_subcommand(1);
  Settings settings;
  std::string json_path;
  for (const Suite& suite : suites) {
    CLI::App* command = app.add_subcommand(suite.name, suite.description);
    command->add_option("--json", json_path, "Also write the rows to this file");
    command->add_option("--device", settings.device, "An index, a type or part of a name");
    command->add_option("--scale", settings.scale, "Multiply the size of every case")
        ->check(CLI::Range(1e-4, 16.0));
    command->callback([&] {
      std::optional<io::OutputFile> json;
      if (!json_path.empty()) json.emplace(json_path);
      Results results;
      suite.run(settings, results);
      if (!json) return;
      json->write(results.json());
      json->commit();
    });
  }
  app.get_subcommand("sparse")->add_flag("!--no-reading", settings.reads_files,
                                         "Leave out the cases that read .mtx files");
  app.get_subcommand("gemm")->add_option("--case", settings.case_text,
                                         "Only the cases whose names hold this text");
  app.get_subcommand("launch")
      ->add_option("--case", settings.case_text, "Only these cases")
      ->check(CLI::IsMember({"bound launch", "new range", "proved", "guarded", "300 lines", "plan"}));
  app.get_subcommand("stream")
      ->add_option("--case", settings.case_text, "Only this job")
      ->check(CLI::IsMember({"element-wise", "no windows", "sparse", "blur", "above"}));
  app.get_subcommand("sparse")
      ->add_option("matrices", settings.matrix_paths, "Measure these files instead")
      ->type_name("FILE");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return 0;
}

}  // namespace
}  // namespace clfit::bench

int main(int argc, char** argv) {
  try {
    return clfit::bench::run_chosen_suite(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
