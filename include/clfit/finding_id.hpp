// The kinds of finding. docs/findings.md explains each.
#pragma once

#include <string_view>

// clang-format off
/// Calls X with each id. Its text has hyphens in place of the underscores.
#define CLFIT_FINDING_IDS(X) \
  X(accel_bad_address) \
  X(accel_barrier_timeout) \
  X(accel_call_refused) \
  X(accel_context_overwritten) \
  X(accel_errors_lost) \
  X(accel_firmware_crash) \
  X(accel_launch_failed) \
  X(accel_launch_interrupted) \
  X(accel_malformed_packet) \
  X(accel_memory_full) \
  X(accel_missing_register) \
  X(accel_no_driver) \
  X(accel_no_working_unit) \
  X(accel_null_buffer) \
  X(accel_source_fault) \
  X(accel_unit_differs) \
  X(accel_unit_not_compared) \
  X(accel_unit_outside_memory) \
  X(accel_unit_timeout) \
  X(accel_unknown_error) \
  X(accel_unknown_kernel) \
  X(accel_wrong_argument_stride) \
  X(accel_wrong_local_size) \
  X(access_flags) \
  X(aliased_arrays) \
  X(alloc_above_limit) \
  X(ambiguous_table) \
  X(arg_address_space) \
  X(arg_count_mismatch) \
  X(arg_out_of_range) \
  X(arg_size_mismatch) \
  X(arg_type_mismatch) \
  X(arg_unset) \
  X(async_host_memory) \
  X(bad_banner) \
  X(bad_board_file) \
  X(bad_entry) \
  X(bad_filter) \
  X(bad_hls_header) \
  X(bad_journal) \
  X(bad_profile) \
  X(bad_queue_dump) \
  X(bad_rtl) \
  X(bad_size_line) \
  X(bad_tuning_file) \
  X(bad_unit_table) \
  X(bad_window) \
  X(broken_symmetry) \
  X(budget_shrunk) \
  X(buffer_overrun) \
  X(build_error) \
  X(call_failed) \
  X(cannot_start_client) \
  X(check_setup) \
  X(constant_memory_overflow) \
  X(context_mismatch) \
  X(copy_overlap) \
  X(count_not_bytes) \
  X(cut_changes_result) \
  X(damaged_file) \
  X(device_abandoned) \
  X(device_failure) \
  X(device_lost) \
  X(device_memory_exceeded) \
  X(device_out_of_memory) \
  X(device_timeout) \
  X(disk_full) \
  X(does_not_fit) \
  X(empty_buffer) \
  X(empty_range) \
  X(f64_unsupported) \
  X(file_not_found) \
  X(format_cannot_hold) \
  X(halo_in_place) \
  X(hls_header_mismatch) \
  X(hls_large_group) \
  X(hls_no_group_id) \
  X(hls_port_unused) \
  X(hls_range_register_missing) \
  X(hls_types_guessed) \
  X(host_ptr_flags) \
  X(image_part_dropped) \
  X(inconsistent_matrix) \
  X(index_out_of_range) \
  X(index_overflow) \
  X(input_changed) \
  X(input_is_written) \
  X(internal_error) \
  X(invalid_binary) \
  X(invalid_build) \
  X(invalid_flags) \
  X(invalid_handle) \
  X(invalid_matrix) \
  X(invalid_range) \
  X(invalid_region) \
  X(invalid_value) \
  X(invalid_wait_list) \
  X(journal_mismatch) \
  X(journal_unused) \
  X(kernel_not_found) \
  X(launch_too_long) \
  X(layer_not_loaded) \
  X(layout_mismatch) \
  X(layout_unchecked) \
  X(leak) \
  X(left_out) \
  X(line_too_long) \
  X(local_memory_overflow) \
  X(local_size_not_dividing) \
  X(local_size_required) \
  X(mapped_during_use) \
  X(missing_flush) \
  X(missing_sync) \
  X(missing_tool) \
  X(no_device) \
  X(no_simulated_unit) \
  X(not_a_matrix) \
  X(not_mapped) \
  X(not_resumable) \
  X(out_of_host_memory) \
  X(output_not_written) \
  X(overlapping_writes) \
  X(parser_failed) \
  X(partly_filled_input) \
  X(pointer_in_struct) \
  X(ranks_differ) \
  X(read_before_write) \
  X(rebased_range_end) \
  X(rebased_row_length) \
  X(rebased_whole_array) \
  X(required_size_mismatch) \
  X(shape_mismatch) \
  X(size_overflow) \
  X(size_too_large) \
  X(source_mismatch) \
  X(source_too_large) \
  X(stays_on_one_device) \
  X(stopped) \
  X(strip_table_mismatch) \
  X(sub_buffer_misaligned) \
  X(summation_changed) \
  X(tensor_cores_unusable) \
  X(thrashing) \
  X(too_many_args) \
  X(too_many_entries) \
  X(truncated_file) \
  X(unreadable_file) \
  X(unsupported_format) \
  X(unsupported_type) \
  X(unwritable_file) \
  X(usage) \
  X(use_after_release) \
  X(used_after_fork) \
  X(used_in_callback) \
  X(value_out_of_range) \
  X(verify_incomplete) \
  X(window_too_narrow) \
  X(work_dim_mismatch) \
  X(work_group_too_large) \
  X(write_failed) \
  X(wrong_element_type)
// clang-format on

namespace clfit {

/// The names are stable across releases. Their numbers are not.
enum class FindingId {
#define CLFIT_DETAIL_ENUMERATOR(name) name,
  CLFIT_FINDING_IDS(CLFIT_DETAIL_ENUMERATOR)
#undef CLFIT_DETAIL_ENUMERATOR
};

/// The id as Finding::id has it, such as "does-not-fit".
std::string_view to_string(FindingId id);

/// With this, a misspelt id in `finding.id == FindingId::does_not_fit` does not compile.
inline bool operator==(std::string_view text, FindingId id) { return text == to_string(id); }

}  // namespace clfit
