#include "launch/source/analysis.hpp"

#include <numeric>
#include <utility>

#include "frontend/rewrite/rewrite.hpp"

namespace clfit::launch {

KernelAnalysis::KernelAnalysis(std::shared_ptr<const tree::Unit> parsed, const tree::Function& kernel,
                               unsigned address_bits)
    : unit(std::move(parsed)),
      sites(frontend::find_sites(*unit, kernel)),
      summary(sites),
      parameters(kernel.parameters.size()),
      status_bytes(frontend::status_bytes(sites)) {
  for (const frontend::AccessSite& site : sites.sites) {
    for (const std::size_t index : site.parameters) {
      ParameterAccesses& parameter = parameters[index];
      const bool is_first = !parameter.reads && !parameter.writes;
      parameter.accumulation = is_first || parameter.accumulation == site.accumulation
                                   ? site.accumulation
                                   : frontend::Accumulation::none;
      parameter.reads |= site.reads;
      parameter.writes |= site.writes;
      parameter.alignment_bytes = std::lcm(parameter.alignment_bytes, site.alignment_bytes);
    }
  }
  const std::optional<frontend::Obstacle> to_stopping = frontend::obstacle_to_stopping(sites);
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    ParameterAccesses& parameter = parameters[index];
    const tree::Type& type = *kernel.parameters[index]->type;
    if (type.kind != tree::Type::Kind::pointer || type.space == AddressSpace::local) continue;
    if (sites.needs_whole_array[index]) {
      parameter = {.reads = true,
                   .writes = type.space != AddressSpace::constant,
                   .obstacle_to_packing = sites.needs_whole_array[index]};
    } else {
      parameter.obstacle_to_packing = frontend::obstacle_to_translating(sites, index, address_bits);
    }
    parameter.obstacle_to_paging = parameter.obstacle_to_packing ? parameter.obstacle_to_packing
                                   : to_stopping                 ? to_stopping
                                                                 : sites.needs_one_launch;
    if (!parameter.obstacle_to_paging && type.space == AddressSpace::constant)
      parameter.obstacle_to_paging = {"has that array in constant memory",
                                      unit->where(kernel.parameters[index]->location)};
  }
}

}  // namespace clfit::launch
