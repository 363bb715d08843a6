// The promise behind resuming and recovering: pieces give the same bits however a smaller device cuts them.
#pragma once

#include <cstring>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>

#include "exec/engine_state.hpp"
#include "exec/threads.hpp"
#include "support/property.hpp"

namespace clfit::test {

/// Gives every job the pieces of the first.
class KeptCut : public exec::PieceCoordinator {
 public:
  [[nodiscard]] std::size_t process_count() const override { return 1; }
  [[nodiscard]] bool is_resumable() const override { return true; }

  void require_same_job(const std::function<void(exec::JobDescription&)>& /*describe*/) override {}
  Partition open(exec::CoordinatorClient client) override {
    client_ = std::move(client);
    if (!cut_) cut_ = client_.propose_partition();
    unclaimed_.resize(cut_->pieces.size());
    std::iota(unclaimed_.begin(), unclaimed_.end(), 0);
    return *cut_;
  }
  Claim claim(bool /*is_idle*/) override { return {std::exchange(unclaimed_, {}), true}; }
  void finish(std::size_t /*piece*/, std::vector<Output> outputs) override {
    for (const Output& output : outputs) client_.deliver(output, exec::store_in_memory);
  }
  void serve() override {}
  void close(Report& /*report*/, const std::optional<Error>& failure) override {
    if (failure) throw Error(*failure);
  }

 private:
  exec::CoordinatorClient client_;
  std::optional<Partition> cut_;
  std::vector<std::size_t> unclaimed_;
};

/// A worker may hold the last share of an engine, and Oclgrind crashes if it releases a program while another
/// thread builds one in the same context.
struct WaitForWorkers {
  ~WaitForWorkers() { exec::wait_for_threads(std::chrono::seconds(60)); }
};

/// `run` gets an engine, and returns a vector that must have the bits of `expected`: first under `options`,
/// then with the same pieces under tighter limits. Returns false if those were too tight, which the job may
/// say.
template <class Element, class Run>
bool assert_same_bits_when_cut_again(const Engine& base, EngineOptions options,
                                     const std::vector<Element>& expected, Run run) {
  const auto coordinator = std::make_shared<KeptCut>();
  for (const bool is_tighter : {false, true}) {
    const Engine engine(base.queue(), options);
    engine_state(engine).coordinator = coordinator;
    const WaitForWorkers before_the_engine_ends;
    try {
      const std::vector<Element> result = run(engine);
      const bool has_same_bits = result.size() == expected.size() &&
                                 (result.empty() || std::memcmp(result.data(), expected.data(),
                                                                result.size() * sizeof(Element)) == 0);
      if (!has_same_bits)
        RC_FAIL(is_tighter ? "cutting again changed the bits" : "the pieces changed the bits");
    } catch (const Error& error) {
      if (!is_tighter || error.finding().id != "does-not-fit") throw;
      return false;
    }
    options.memory_bytes = options.memory_bytes * draw(2U, 7U) / 8 + 1;
    options.max_alloc_bytes = options.max_alloc_bytes * draw(2U, 8U) / 8 + 1;
  }
  return true;
}

}  // namespace clfit::test
