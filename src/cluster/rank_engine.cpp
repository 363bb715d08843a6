// Opens a rank's share of the machine's devices.
#include <fmt/format.h>

#include <utility>

#include "cluster/rank_coordinator.hpp"
#include "device/discovery.hpp"
#include "exec/engine_state.hpp"
#include "exec/threads.hpp"

namespace clfit {
namespace {

Engine open_rank_devices(const cluster::RankChannel& channel, EngineOptions options) {
  const auto [rank, rank_count] = channel.on_machine();
  if (rank_count == 1) return Engine(options);
  const std::vector<DeviceInfo> all = exec::within_timeout(options.timeout_seconds, "open", devices);
  const std::string selector = device::selector_or_default(options.device);
  std::vector<std::size_t> pool = device::select_devices(all, selector);
  const bool is_list = pool.size() > 1;
  if (!is_list) pool = device::matching_devices(all, selector);
  std::vector<std::size_t> own{pool[rank % pool.size()]};
  for (std::size_t index = rank + rank_count; is_list && index < pool.size(); index += rank_count)
    own.push_back(pool[index]);
  options.device = fmt::format("{}", fmt::join(own, ","));
  return Engine(options);
}

}  // namespace

Engine cluster::open_rank_engine(const std::shared_ptr<RankChannel>& channel, EngineOptions options) {
  Engine engine = open_rank_devices(*channel, std::move(options));
  if (channel->rank_count() > 1) engine_state(engine).coordinator = make_rank_coordinator(channel, nullptr);
  return engine;
}

Engine detail::engine_of_ranks(std::unique_ptr<Communicator> communicator, EngineOptions options) {
  return cluster::open_rank_engine(std::make_shared<cluster::RankChannel>(std::move(communicator)),
                                   std::move(options));
}

}  // namespace clfit
