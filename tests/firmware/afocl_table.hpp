// A board like AFOCL's, with two units of a kernel that takes three buffers and a scalar.
#pragma once

#include "firmware/unit_table.hpp"

namespace clfit::test {

template <class Table>
inline constexpr Table afocl_table = {
    .version = firmware::table_version,
    .unit_count = 2,
    .settings = {.control = {0x4000'0000, 0x4000'0000, 0x2100},
                 .data = {0x4001'0000, 0x4001'0000, 0x1'0000},
                 .external = {0x1000, 0x1000, 0x100},
                 .unit_data_address = 0x4001'0000,
                 .timeout_cycles = 100'000,
                 .queue_slots = 3,
                 .cycle_nanoseconds_q16 = 10U << 16U,
                 .argument_stride = 1,
                 .pointer_bytes = 4,
                 .absolute_addresses = 1,
                 .unit_external_shift = firmware::join_words(0, 8)},
    .units = {{0x5000'0000, 0}, {0x5001'0000, 0}},
    .kernels = {
        {.id = 7,
         .argument_count = 4,
         .range_registers = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x28, 0x30, 0x38, 0, 0, 0, 0x10, 0x18, 0x20},
         .arguments = {{0x40, 2, 0}, {0x4C, 2, 0}, {0x58, 2, 0}, {0x64, 1, 4}}}}};

}  // namespace clfit::test
