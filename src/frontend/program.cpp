#include "frontend/program.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "frontend/preprocessor.hpp"
#include "frontend/printer.hpp"
#include "frontend/syntax.hpp"

namespace clfit::frontend {

struct Program::Parsed {
  Unit unit;
  std::vector<KernelFacts> kernels;
};

Program::Program(std::string_view text, const Options& options) {
  auto parsed = std::make_shared<Parsed>();
  parsed->unit.stream = preprocess(text, options);
  parse(parsed->unit);
  for (const Function& function : parsed->unit.functions) {
    if (function.is_kernel && function.body_token != 0)
      parsed->kernels.push_back(find_facts(parsed->unit, function));
  }
  parsed_ = std::move(parsed);
}

const std::vector<KernelFacts>& Program::kernels() const { return parsed_->kernels; }

const KernelFacts* Program::find_kernel(std::string_view name) const {
  for (const KernelFacts& kernel : parsed_->kernels) {
    if (kernel.name == name) return &kernel;
  }
  return nullptr;
}

std::string Program::text() const { return print(unit().stream); }

const Unit& Program::unit() const { return parsed_->unit; }

const Function& kernel_definition(const Unit& unit, std::string_view name) {
  if (const auto* definitions = unit.definitions_of(name)) {
    for (const Function* function : *definitions) {
      if (function->is_kernel) return *function;
    }
  }
  refuse(FindingId::kernel_not_found, fmt::format("the program has no kernel \"{}\".", name),
         "check the name's spelling.");
}

}  // namespace clfit::frontend
