// Buffers on a device with the quirk `banks_follow_arguments`.
#pragma once

#include "device/device.hpp"

namespace clfit::device {

/// Makes a new buffer resident on the device, without transferring any data. Until then XRT keeps
/// writes on the host, and forgets them if a copy on the device reaches the buffer first. The buffer must
/// have its bank, as it does once it has been set as an argument.
void make_resident(const Device& device, cl_mem buffer);

/// Prepares a new buffer that must hold data before it is any kernel's argument. Refuses if the loaded design
/// leaves its bank open. Does nothing on a device without the quirk.
void prepare_device_array(const Device& device, cl_mem buffer);

/// The flags that a user's `flags` stand for on this device. CL_MEM_EXT_PTR_XILINX announces a choice of bank
/// that does not fit into the flags, and whose bits would read as other flags. Flags that have it are
/// dropped, and the buffer goes to the bank that its argument is wired to.
cl_mem_flags usable_flags(const Device& device, cl_mem_flags flags);

}  // namespace clfit::device
