#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cell.hpp"

namespace tickwheel::detail {

/// The memory of a table's cells, and the stock of those that nobody has use for. Cells come in
/// blocks. A block whose cells are all in stock is dormant: its pages go back to the system.
///
/// Any thread may look at a cell. The other members need the caller's lock.
class CellStore {
 public:
  static constexpr std::uint32_t block_size = 64;

  CellStore(TimerTable& table, State::Bits first_generation) noexcept
      : table_{table}, first_generation_{first_generation} {}
  CellStore(const CellStore&) = delete;
  CellStore& operator=(const CellStore&) = delete;
  ~CellStore();

  /// Sequentially consistent, for `TimerTable::close`. Pairs with the store in `add_block`.
  [[nodiscard]] std::uint32_t size() const noexcept { return size_.load(); }

  [[nodiscard]] Cell& operator[](std::uint32_t index) const noexcept {
    const std::size_t segment = segment_of(index / block_size);
    return segments_[segment][index + block_size - (block_size << segment)];
  }

  /// The cells that are not dormant.
  [[nodiscard]] std::size_t resident() const noexcept { return resident_; }

  /// The index of the cell that `take` would give.
  [[nodiscard]] std::uint32_t first_in_stock() noexcept;
  /// The vacant cell with the lowest index. Throws `std::bad_alloc`, or `std::length_error` if ids
  /// have no room for another.
  Cell& take();

  /// Takes back a vacant cell that the wheel has no trace of. Call `discard_dormant` afterwards.
  void put(const Cell& cell) noexcept;
  [[nodiscard]] bool can_put() const noexcept { return emptied_count_ != emptied_.size(); }
  void discard_dormant() noexcept;

 private:
  static constexpr std::uint32_t most_blocks = (1U << State::index_bits) / block_size;
  static constexpr std::uint64_t whole_block = UINT64_MAX;

  struct Block {
    /// A bit for each cell.
    std::uint64_t in_stock;
    /// While it is dormant: a generation that none of its cells has used.
    State::Bits generation;

    [[nodiscard]] bool dormant() const noexcept { return in_stock == whole_block; }
  };

  /// Segment k has room for 2^k blocks.
  static std::size_t segment_of(std::uint32_t block) noexcept {
    return static_cast<std::size_t>(std::bit_width(block + 1)) - 1;
  }
  static std::size_t bytes_of(std::size_t segment) noexcept {
    return sizeof(Cell) * block_size << segment;
  }
  [[nodiscard]] std::span<Cell> cells_of(std::uint32_t block) const noexcept {
    return {&(*this)[block * block_size], block_size};
  }

  void add_block();
  void discard(std::uint32_t first, std::uint32_t last) const noexcept;

  /// Each is written once, before the first of its cells is counted in `size_`.
  std::array<Cell*, std::bit_width(most_blocks)> segments_{};
  std::atomic<std::uint32_t> size_{0};

  TimerTable& table_;
  const State::Bits first_generation_;
  std::vector<Block> blocks_;
  /// No block before this one has a cell in stock.
  std::uint32_t first_stocked_ = 0;
  std::size_t resident_ = 0;
  /// Dormant blocks that still have their pages. Neighbours share a system call.
  std::array<std::uint32_t, 128> emptied_{};
  std::size_t emptied_count_ = 0;
};

}  // namespace tickwheel::detail
