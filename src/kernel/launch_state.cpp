#include "kernel/launch_state.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "core/element_type.hpp"
#include "core/index.hpp"
#include "device/runtime_use.hpp"
#include "rules/arguments.hpp"

namespace clfit::detail {
namespace {

XXH128_hash_t hash_of(const Table& table) {
  return XXH3_128bits(table.data, table.size * scalar_bytes(table.kind));
}

bool has_moved(const Storage* storage) {
  const Storage now = storage->locate(storage->container);
  return now.host != storage->host || now.size_bytes != storage->size_bytes || now.matrix != storage->matrix;
}

Index with_relocated_tables(const Index& index, const std::string& name, bool may_resize) {
  Index result = index.constant();
  for (Term term : index.terms()) {
    if (term.inner)
      term.inner = std::make_shared<Index>(with_relocated_tables(*term.inner, name, may_resize));
    if (term.table_storage) {
      result = result + term.factor * table_entry(relocated(*term.table_storage, name, may_resize),
                                                  term.table.kind, *term.inner);
    } else {
      result = result + Index(0, {std::move(term)});
    }
  }
  return result;
}

}  // namespace

/// A prepared launch, and what it assumes about the caller's arrays.
struct LaunchState::Version {
  explicit Version(std::vector<Argument> given) : arguments(std::move(given)) {
    const auto watch = [&](const Storage& storage) {
      if (storage.locate != nullptr) containers.push_back(&storage);
    };
    for (const Argument& argument : arguments) {
      for (const Storage& storage : argument.data().storage) watch(storage);
      for_each_term(argument.data().window, [&](const Term& term) {
        if (term.table_storage) watch(*term.table_storage);
        if (term.kind == Term::Kind::entry &&
            std::ranges::count(tables, term.table, &HashedTable::table) == 0)
          tables.push_back({term.table, hash_of(term.table)});
      });
    }
  }

  [[nodiscard]] bool still_holds() const {
    // A table whose container has moved must not be read.
    return std::ranges::none_of(containers, has_moved) &&
           std::ranges::all_of(tables, [](const HashedTable& known) {
             return XXH128_isEqual(hash_of(known.table), known.hash) != 0;
           });
  }

  struct HashedTable {
    Table table;
    XXH128_hash_t hash;
  };

  std::vector<Argument> arguments;
  /// Those in `arguments` whose container can move its elements.
  std::vector<const Storage*> containers;
  std::vector<HashedTable> tables;
  std::shared_ptr<PreparedLaunch> prepared;
};

LaunchState::LaunchState(std::shared_ptr<KernelState> kernel, Range range, std::vector<Argument> arguments)
    : kernel_(std::move(kernel)), range_(std::move(range)) {
  // An Argument may be older than its array's present memory.
  prepare(relocated_arguments(std::move(arguments), false));
}

std::shared_ptr<PreparedLaunch> LaunchState::current() {
  std::shared_ptr<const Version> version = latest();
  if (!version->still_holds()) version = prepare(relocated_arguments(version->arguments, false));
  PreparedLaunch* prepared = version->prepared.get();
  return {std::move(version), prepared};
}

void LaunchState::refresh() { prepare(relocated_arguments(latest()->arguments, true)); }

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

std::vector<Argument> LaunchState::relocated_arguments(std::vector<Argument> arguments,
                                                       bool may_resize) const {
  std::size_t parameter = 0;
  for (Argument& argument : arguments) {
    ArgumentData data = argument.data();
    const std::string what = rules::describe_parameter(kernel_->facts, parameter);
    for (Storage& storage : data.storage) storage = relocated(storage, what, may_resize);
    for (Subscript& axis : data.window) {
      for (std::optional<Index>* bound : {&axis.begin, &axis.end}) {
        if (*bound)
          *bound = with_relocated_tables(**bound, "the offset table in the window of " + what, may_resize);
      }
    }
    parameter += data.parameter_count();
    argument = Argument(std::move(data));
  }
  return arguments;
}

}  // namespace clfit::detail
