#include "launch/launch_state.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "base/element_type.hpp"
#include "device/runtime_use.hpp"
#include "model/index.hpp"

namespace clfit::detail {
namespace {

XXH128_hash_t hash_of(const Table& table) {
  return XXH3_128bits(table.data, table.size * scalar_bytes(table.kind));
}

}  // namespace

/// A prepared launch, and what it assumes about the caller's arrays.
struct LaunchState::Version {
  explicit Version(std::vector<Argument> given) : arguments(std::move(given)) {
    for (const Argument& argument : arguments) {
      for_each_term(argument.data().window, [&](const Term& term) {
        if (term.kind == Term::Kind::entry &&
            std::ranges::count(tables, term.table, &HashedTable::table) == 0)
          tables.push_back({term.table, hash_of(term.table)});
      });
    }
  }

  [[nodiscard]] bool still_holds() const {
    return std::ranges::all_of(tables, [](const HashedTable& known) {
      return XXH128_isEqual(hash_of(known.table), known.hash) != 0;
    });
  }

  struct HashedTable {
    Table table;
    XXH128_hash_t hash;
  };

  std::vector<Argument> arguments;
  std::vector<HashedTable> tables;
  std::shared_ptr<PreparedLaunch> prepared;
};

LaunchState::LaunchState(std::shared_ptr<KernelState> kernel, Range range, std::vector<Argument> arguments)
    : kernel_(std::move(kernel)), range_(std::move(range)) {
  prepare(std::move(arguments));
}

std::shared_ptr<PreparedLaunch> LaunchState::current() {
  std::shared_ptr<const Version> version = latest();
  if (!version->still_holds()) version = prepare(version->arguments);
  PreparedLaunch* prepared = version->prepared.get();
  return {std::move(version), prepared};
}

void LaunchState::refresh() { prepare(latest()->arguments); }

std::shared_ptr<const LaunchState::Version> LaunchState::latest() const {
  // In a forked child, the mutex may be held by a thread that is not there.
  device::check_not_forked();
  const std::lock_guard lock(mutex_);
  return latest_;
}

std::shared_ptr<const LaunchState::Version> LaunchState::prepare(std::vector<Argument> arguments) {
  const auto version = std::make_shared<Version>(std::move(arguments));
  version->prepared = device::make_runtime_owner<PreparedLaunch>(kernel_, range_, version->arguments);
  // The last version ends after the lock does, since freeing a device array waits for its device.
  std::shared_ptr<const Version> replaced = version;
  const std::lock_guard lock(mutex_);
  latest_.swap(replaced);
  return version;
}

}  // namespace clfit::detail
