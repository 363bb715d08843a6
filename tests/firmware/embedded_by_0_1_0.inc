// Written by clfit accel embed. Include the firmware's scheduler.hpp first.
#pragma once

static_assert(clfit::firmware::table_version == 1, "write this file again with the firmware's own clfit");

inline constexpr clfit::firmware::UnitTable clfit_unit_table = {
    .version = 1,
    .unit_count = 3,
    .settings = {
        .control = {0x40000000, 0x40000000, 0x2840},
        .data = {0x40010000, 0x40010000, 0x10000},
        .external = {0x0, 0x0, 0x0},
        .unit_data_address = 0x40010000,
        .timeout_cycles = 100000000U,
        .queue_slots = 16,
        .cycle_nanoseconds_q16 = 655360,
        .argument_stride = 1,
        .pointer_bytes = 8,
        .absolute_addresses = 0,
    },
    .units = {
        {0x50000000, 0},
        {0x50010000, 0},
        {0x50020000, 0},
    },
    .kernels = {
        {  // vector_add
            .id = 4097,
            .protocol = clfit::firmware::Protocol::ap_ctrl_hs,
            .whole_range = false,
            .argument_count = 3,
            .required_local_size = {0, 0, 0},
            .range_registers = {0x0, 0x10, 0x18, 0x20, 0x28, 0x30, 0x38, 0x0, 0x0, 0x0, 0x58, 0x60, 0x68, 0x0, 0x0, 0x0, 0x40, 0x48, 0x50, 0x0, 0x0, 0x0},
            .arguments = {
                {0x70, 2, 0},  // a
                {0x7c, 2, 0},  // b
                {0x88, 2, 0},  // out
            },
        },
    },
};
