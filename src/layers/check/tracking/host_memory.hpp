// Host memory that non-blocking transfers are using.
#pragma once

#include <map>
#include <vector>

#include "layers/check/tracking/byte_box.hpp"
#include "layers/common/tracking/call_stack.hpp"
#include "layers/common/tracking/ordering.hpp"

namespace clfit::layer {

/// Whether all of these addresses are mapped.
bool is_readable(Interval addresses);

/// Whether a word points into this process's heap or stack. Numbers all but never do.
bool is_host_address(std::uint64_t word);

/// Every way for the program to learn that a transfer has finished leads through the layer. So the source of
/// a write must still be as it was when the layer first hears of its end.
class HostMemory {
 public:
  /// A command after `clock` will read or write `box`. Returns whether what is there now is what it will
  /// find. For a command that writes, `origin` identifies its source.
  bool use(const char* function, const ByteBox& box, bool writes, const Clock& clock,
           std::uint64_t origin = 0);
  /// The command of `stamp` goes on using `box` after its call returns.
  void watch(const char* function, const ByteBox& box, bool writes, const Stamp& stamp,
             std::uint64_t origin = 0);
  /// Ends the watch on transfers that are now known to have finished.
  void settle();
  /// Ends the watch on memory that is about to be unmapped. Returns whether a read is still filling it.
  bool withdraw(Interval addresses);
  void report_unfinished_reads();
  void forget_transfers() { transfers_.clear(); }

  /// Marks host memory that kernels can change: that of CL_MEM_USE_HOST_PTR, and shared virtual memory.
  void share(Interval addresses) {
    shared_[addresses.begin] = std::max(shared_[addresses.begin], addresses.end);
  }
  void unshare(const void* address) { shared_.erase(reinterpret_cast<std::uintptr_t>(address)); }

 private:
  struct PendingTransfer {
    Stamp stamp;
    ByteBox box;
    bool writes = false;
    std::uint64_t hash = 0;
    CallSite site;
    std::uint64_t origin = 0;  ///< Identifies a read's source. It is 0 once a later command uses the data.
  };

  static void verify(const PendingTransfer& transfer);

  std::vector<PendingTransfer> transfers_;
  std::map<std::uint64_t, std::uint64_t> shared_;
};

}  // namespace clfit::layer
