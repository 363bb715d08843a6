// Sliced ELL with 16-bit offsets, for matrices whose neighbouring rows look alike.
//
// A block is 32 rows, padded to one length. Its entries lie in rounds that take one from each row, and four
// rounds are interleaved, so that a row's work-item loads four at once. A round has one base column, and each
// entry an offset from it; a row whose next column is too far from the base has padding in that round. A
// block's record is its first entry. spmv_sliced_ell.cl reads this.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>

#include "base/element_type.hpp"
#include "base/host/parallel.hpp"
#include "ops/sparse/formats/converted_matrix.hpp"

namespace clfit::ops {
namespace {

constexpr std::uint64_t ell_block_rows = plan::entries_per_base;
constexpr std::uint16_t padding_offset = 0xffff;

/// Calls on_round(round, base) and on_entry(round, row in the block, nonzero, offset), and returns the number
/// of rounds, a multiple of four. It gives up after `most_rounds`, and then returns more.
template <class Column, class OnRound, class OnEntry>
std::uint64_t assign_rounds(const detail::CsrOperand& matrix, const Column* columns, std::uint64_t block,
                            std::uint64_t most_rounds, OnRound on_round, OnEntry on_entry) {
  std::array<std::int64_t, ell_block_rows> next{};
  std::array<std::int64_t, ell_block_rows> end{};
  for (std::uint64_t lane = 0; lane < std::min(ell_block_rows, matrix.rows - block * ell_block_rows);
       ++lane) {
    next[lane] = matrix.row_offsets[block * ell_block_rows + lane];
    end[lane] = matrix.row_offsets[block * ell_block_rows + lane + 1];
  }
  std::uint64_t round = 0;
  for (; round <= most_rounds; ++round) {
    std::uint64_t base = unlimited;
    for (std::uint64_t lane = 0; lane < ell_block_rows; ++lane) {
      if (next[lane] < end[lane]) base = std::min<std::uint64_t>(base, columns[next[lane]]);
    }
    if (base == unlimited) break;
    on_round(round, base);
    for (std::uint64_t lane = 0; lane < ell_block_rows; ++lane) {
      const std::uint64_t offset = next[lane] < end[lane] ? columns[next[lane]] - base : padding_offset;
      if (offset < padding_offset) on_entry(round, lane, next[lane]++, offset);
    }
  }
  return round_up(round, 4);
}

/// Calls visit(column indices, block) on all cores.
template <class Visitor>
void for_each_ell_block(const detail::CsrOperand& matrix, Visitor visit) {
  constexpr std::uint64_t task_blocks = 256;
  parallel_for_blocks({0, divide_up(matrix.rows, ell_block_rows)}, task_blocks, [&](Interval blocks) {
    for (std::uint64_t block = blocks.begin; block < blocks.end; ++block)
      matrix.column_indices.visit([&](const auto* columns) { visit(columns, block); });
  });
}

}  // namespace

std::optional<ConvertedMatrix> to_sliced_ell(const detail::CsrOperand& matrix, std::uint64_t most_entries,
                                             std::uint64_t most_rounds) {
  const std::uint64_t value_bytes = scalar_bytes(matrix.value_kind);
  ConvertedMatrix converted{SparseFormat::sliced_ell,
                            {.block_bytes = sizeof(std::uint64_t),
                             .index_bytes = sizeof padding_offset,
                             .value_bytes = value_bytes}};
  std::vector<std::uint64_t>& first_entries = converted.layout.first_entries;
  first_entries.resize(divide_up(matrix.rows, ell_block_rows) + 1);
  std::atomic<std::uint64_t> entry_count = 0;
  std::atomic<bool> is_too_large = false;
  for_each_ell_block(matrix, [&](const auto* columns, std::uint64_t block) {
    if (is_too_large) return;
    const auto ignore = [](auto...) {};
    const std::uint64_t rounds = assign_rounds(matrix, columns, block, most_rounds, ignore, ignore);
    first_entries[block + 1] = rounds * ell_block_rows;
    if (rounds > most_rounds || (entry_count += rounds * ell_block_rows) > most_entries) is_too_large = true;
  });
  if (is_too_large) return std::nullopt;
  std::partial_sum(first_entries.begin(), first_entries.end(), first_entries.begin());
  for (std::uint64_t block = 1; block < first_entries.size(); ++block)
    converted.layout.first_rows.push_back(std::min(block * ell_block_rows, matrix.rows));

  converted.allocate();
  using plan::ConvertedArray;
  std::ranges::copy(first_entries, converted.data<std::uint64_t>(ConvertedArray::blocks));
  for_each_ell_block(matrix, [&](const auto* columns, std::uint64_t block) {
    const Interval entries{first_entries[block], first_entries[block + 1]};
    std::uint16_t* offsets = converted.data<std::uint16_t>(ConvertedArray::indices) + entries.begin;
    std::uint32_t* bases =
        converted.data<std::uint32_t>(ConvertedArray::bases) + entries.begin / ell_block_rows;
    std::byte* values = converted.data(ConvertedArray::values) + entries.begin * value_bytes;
    std::fill_n(offsets, entries.size(), padding_offset);
    std::fill_n(bases, entries.size() / ell_block_rows, 0);
    std::fill_n(values, entries.size() * value_bytes, std::byte{0});
    assign_rounds(
        matrix, columns, block, most_rounds,
        [&](std::uint64_t round, std::uint64_t base) { bases[round] = static_cast<std::uint32_t>(base); },
        [&](std::uint64_t round, std::uint64_t lane, std::uint64_t nonzero, std::uint64_t offset) {
          const std::uint64_t entry = (round / 4 * ell_block_rows + lane) * 4 + round % 4;
          offsets[entry] = static_cast<std::uint16_t>(offset);
          for (std::uint64_t word = 0; word < value_bytes; word += 4)
            std::memcpy(values + entry * value_bytes + word, matrix.values + nonzero * value_bytes + word, 4);
        });
  });
  return converted;
}

}  // namespace clfit::ops
