// Column-sorted blocks, for f32 matrices whose columns are scattered.
//
// In CSR order every nonzero of such a matrix fetches another cache line of x. Here a block is as many rows
// as can keep their sums, or slots, in local memory, and its entries are sorted by column. An entry's
// index is its slot in the upper 16 bits, and in the lower its offset from the base column of its run of 32.
// A long row is spread over spare slots, so that work-items seldom add to the same one at once.
// spmv_column_blocks.cl reads this.
#include <algorithm>
#include <cstring>
#include <utility>

#include "base/host/parallel.hpp"
#include "ops/sparse/formats/converted_matrix.hpp"

namespace clfit::ops {
namespace {

using plan::ConvertedArray;
using plan::entries_per_base;

/// A block's record. It is laid out as in spmv_column_blocks.cl.
struct ColumnBlock {
  std::uint64_t first_entry;
  std::uint64_t first_row;
  std::uint32_t entry_count;
  std::uint16_t row_count;
  std::uint16_t spare_count;
  std::array<std::uint16_t, spare_slot_count> spare_owners;
};

struct SortedEntry {
  std::uint32_t column;
  std::uint32_t slot;
  float value;
};

/// The first row of each block, then the end.
std::vector<std::uint64_t> cut_into_blocks(const detail::CsrOperand& matrix, std::uint64_t most_rows,
                                           std::uint64_t compute_units) {
  constexpr std::uint64_t most_block_nonzeros = std::uint64_t{1} << 24U;
  const auto cut = [&](std::uint64_t most_nonzeros) {
    std::vector<std::uint64_t> first_rows{0};
    while (first_rows.back() < matrix.rows) {
      const std::uint64_t first = first_rows.back();
      first_rows.push_back(
          largest_where(first + 1, std::min(first + most_rows, matrix.rows), [&](std::uint64_t end) {
            return static_cast<std::uint64_t>(matrix.row_offsets[end] - matrix.row_offsets[first]) <=
                   most_nonzeros;
          }));
    }
    return first_rows;
  };
  const std::uint64_t block_count = round_up(cut(most_block_nonzeros).size() - 1, compute_units);
  // Takes the smallest block size that gives at most that many blocks.
  const std::uint64_t nonzeros = matrix.row_offsets[matrix.rows] - matrix.row_offsets[0];
  const std::uint64_t least_nonzeros =
      std::min(nonzeros / std::max<std::uint64_t>(block_count, 1), most_block_nonzeros);
  return cut(most_block_nonzeros -
             largest_where(0, most_block_nonzeros - least_nonzeros, [&](std::uint64_t fewer) {
               return cut(most_block_nonzeros - fewer).size() - 1 <= block_count;
             }));
}

/// Returns the block's nonzeros sorted by column, and assigns its spare slots.
std::vector<SortedEntry> sorted_entries(const detail::CsrOperand& matrix, ColumnBlock& block) {
  const std::uint64_t nonzeros =
      matrix.row_offsets[block.first_row + block.row_count] - matrix.row_offsets[block.first_row];
  const std::uint64_t slot_nonzeros = std::max<std::uint64_t>(divide_up(nonzeros, spare_slot_count), 32);
  std::vector<SortedEntry> entries;
  entries.reserve(nonzeros);
  for (std::uint32_t row = 0; row < block.row_count; ++row) {
    const std::uint64_t begin = matrix.row_offsets[block.first_row + row];
    const std::uint64_t length = matrix.row_offsets[block.first_row + row + 1] - begin;
    const auto spare_count = static_cast<std::uint32_t>(length / slot_nonzeros);
    const std::uint32_t first_spare = block.row_count + block.spare_count;
    for (std::uint32_t spare = 0; spare < spare_count; ++spare)
      block.spare_owners.at(block.spare_count++) = row;
    for (std::uint32_t at = 0; at < length; ++at) {
      SortedEntry& entry = entries.emplace_back();
      entry.column = static_cast<std::uint32_t>(matrix.column_indices[begin + at]);
      entry.slot = spare_count == 0 ? row : first_spare + at % spare_count;
      std::memcpy(&entry.value, matrix.values + (begin + at) * sizeof(float), sizeof(float));
    }
  }
  std::ranges::sort(entries, {}, &SortedEntry::column);
  return entries;
}

/// Calls `visit` with each run: up to 32 entries whose columns are within 16 bits of the first one's.
template <class Visitor>
void for_each_column_run(std::span<const SortedEntry> entries, Visitor visit) {
  while (!entries.empty()) {
    std::size_t count = std::min<std::size_t>(entries.size(), entries_per_base);
    while (entries[count - 1].column - entries[0].column > 0xffff) --count;
    visit(entries.first(count));
    entries = entries.subspan(count);
  }
}

}  // namespace

ConvertedMatrix to_column_blocks(const detail::CsrOperand& matrix, std::uint64_t most_slots,
                                 std::uint64_t compute_units) {
  ConvertedMatrix converted{
      SparseFormat::column_blocks,
      {.first_rows = cut_into_blocks(matrix, most_slots - spare_slot_count, compute_units),
       .block_bytes = sizeof(ColumnBlock),
       .index_bytes = sizeof(std::uint32_t),
       .value_bytes = sizeof(float)}};
  plan::BlockLayout& layout = converted.layout;
  std::vector<ColumnBlock> blocks(layout.block_count() + 1);
  std::vector<std::vector<SortedEntry>> sorted(layout.block_count());
  parallel_for(sorted.size(), [&](std::size_t index) {
    ColumnBlock& block = blocks[index];
    block.first_row = layout.first_rows[index];
    block.row_count = static_cast<std::uint16_t>(layout.first_rows[index + 1] - block.first_row);
    sorted[index] = sorted_entries(matrix, block);
    for_each_column_run(sorted[index], [&](auto) { block.entry_count += entries_per_base; });
  });
  for (ColumnBlock& block : std::span(blocks).first(sorted.size())) {
    block.first_entry = layout.first_entries.back();
    layout.first_entries.push_back(block.first_entry + block.entry_count);
    converted.slot_count = std::max<std::uint64_t>(converted.slot_count, block.row_count + block.spare_count);
  }

  converted.allocate();
  std::ranges::copy(blocks, converted.data<ColumnBlock>(ConvertedArray::blocks));
  parallel_for(sorted.size(), [&](std::size_t index) {
    constexpr std::uint32_t padding_index = 0xffffffff;
    std::uint64_t entry = blocks[index].first_entry;
    for_each_column_run(std::exchange(sorted[index], {}), [&](std::span<const SortedEntry> run) {
      converted.data<std::uint32_t>(ConvertedArray::bases)[entry / entries_per_base] = run[0].column;
      for (std::size_t at = 0; at < entries_per_base; ++at, ++entry) {
        converted.data<std::uint32_t>(ConvertedArray::indices)[entry] =
            at < run.size() ? run[at].slot << 16U | (run[at].column - run[0].column) : padding_index;
        converted.data<float>(ConvertedArray::values)[entry] = at < run.size() ? run[at].value : 0;
      }
    });
  });
  return converted;
}

}  // namespace clfit::ops
