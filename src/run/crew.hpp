// What the threads of a supervised job share: one for each device, and the caller's.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <vector>

#include "run/dealer.hpp"
#include "run/job.hpp"

namespace clfit::run {

struct Crew {
  /// A device, and what its worker tells the caller's thread.
  struct Seat {
    enum class Activity { waiting, building, running };
    enum class Wish { none, to_look_ahead, to_start };

    Engine engine;
    /// A device whose peak is far below another's runs its first piece in small slices.
    bool is_on_trial = false;
    /// It has no worker, and gets one when every other device has left.
    bool stands_by = false;
    /// Or as soon as the others prove to be bound by their kernels, and so leave it the host's cores.
    bool joins_late = false;
    Activity activity = Activity::waiting;
    double active_since_seconds = 0;
    std::optional<std::size_t> launching_piece;
    Wish wish = Wish::none;  ///< For pieces from the ledger.
    bool has_been_direct = false;
    bool has_left = false;
    std::exception_ptr failure;
    /// The failure left an output half updated, so no other device can make up for it.
    bool has_spoiled = false;
    /// Its kernel's name and its warnings.
    Report notes;
    /// Cleared when nobody should wait for its thread, not even at the program's exit.
    std::shared_ptr<std::atomic<bool>> is_expected_back = std::make_shared<std::atomic<bool>>(true);
  };

  struct Result {
    std::size_t seat = 0;
    std::size_t piece = 0;
    std::vector<Output> outputs;
    Report figures;
  };

  [[nodiscard]] double now() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  const std::shared_ptr<Work> work;
  const Cut cut;
  /// Whether results go to a ledger, and whether their bits must not depend on the budget.
  const bool holds_all;
  const bool must_keep_summation;
  /// Where devices start that are to keep their launches short, or their copies small.
  const std::uint64_t most_slice_weight;
  /// The limit on the bytes of input windows that is passed on to the planner in plan::Request.
  const std::uint64_t most_input_bytes;
  /// The job is one large piece that no other device or run would take over. So its results go to the
  /// caller's memory step by step, as those of a plain job do.
  const bool holds_nothing;
  /// What the first device had refused to hold before the crew was formed; zero if nothing.
  const std::uint64_t refused_bytes;
  const std::chrono::steady_clock::time_point start;

  // `mutex` guards these, and `changed` announces any change.
  Dealer dealer;
  std::vector<Seat> seats;
  std::deque<Result> results;
  bool has_all_pieces = false;
  std::mutex mutex;
  std::condition_variable changed;

  /// Set under `mutex`. After that and a moment's hold of `gate`, no isolated worker touches the caller's
  /// memory.
  std::atomic<bool> is_closed = false;
  std::shared_mutex gate;
  /// Held to write the caller's memory, to read what may be written, and to call a binding's functions.
  std::mutex host_mutex;
};

}  // namespace clfit::run
