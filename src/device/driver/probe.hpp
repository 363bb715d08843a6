// Running a probe: a kernel of one work-item that writes what the device's compiler knows into its one
// argument.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "device/driver/handles.hpp"

namespace clfit::device {

/// Returns the words that the kernel wrote, and throws if a call fails. `wait` waits for the kernel's event,
/// and returns its status.
std::vector<std::uint64_t> run_probe(cl_context context, cl_command_queue queue, const KernelHandle& kernel,
                                     std::size_t word_count, cl_int (*wait)(const EventHandle&));

}  // namespace clfit::device
