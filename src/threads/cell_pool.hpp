#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "cell.hpp"
#include "shard.hpp"

namespace tickwheel::detail {

/// The cells of one table. Taking and returning one is lock-free; making more takes a mutex. Cells
/// are made only when no shard has a free one, so their number follows the peak of live timers.
class CellPool {
 public:
  CellPool(TimerTable& table, std::size_t max_cells, State::Bits first_generation) noexcept
      : table_{table}, first_generation_{first_generation}, max_cells_{max_cells} {}
  CellPool(const CellPool&) = delete;
  CellPool& operator=(const CellPool&) = delete;
  ~CellPool();

  /// Sequentially consistent, for `TimerTable::close`. Pairs with the store in `grow`.
  [[nodiscard]] std::uint32_t size() const noexcept { return size_.load(); }

  /// Pre: `index < size()`.
  [[nodiscard]] Cell& operator[](std::uint32_t index) const noexcept { return *address_of(index); }

  /// A vacant cell. Throws `std::length_error` if `max_cells` are in use.
  Cell& take() {
    const std::uint32_t shard = shard_of_this_thread();
    Cell* cell = pop(free_[shard]);
    if (cell == nullptr) [[unlikely]] {
      cell = &take_elsewhere(shard);
    }
    cell->home_shard = shard;
    return *cell;
  }

  /// Returns it to the shard that took it, whose threads are the likeliest to want another.
  void give_back(Cell& cell) noexcept { push(free_[cell.home_shard], cell, cell); }

  /// A cell has used up its generations and will not come back. Another may be made in its place.
  void write_off_one() noexcept { written_off_.fetch_add(1); }

 private:
  static constexpr std::uint32_t most_cells = 1U << State::index_bits;
  /// Cells are made this many at a time. Segment k has room for `block << k`.
  static constexpr std::uint32_t block = 64;

  /// The index of the first cell, below a count of pops. The count fails a compare-and-swap whose
  /// first cell has left and come back.
  using Head = std::uint64_t;
  static constexpr Head one_pop = Head{1} << 32;
  static std::uint32_t first_of(Head head) noexcept { return static_cast<std::uint32_t>(head); }
  static Head with_first(Head head, std::uint32_t first) noexcept {
    return head - first_of(head) + first;
  }

  struct alignas(shard_alignment) FreeList {
    std::atomic<Head> head{Cell::none};
  };

  static std::size_t segment_of(std::uint32_t index) noexcept {
    return static_cast<std::size_t>(std::bit_width(index / block + 1)) - 1;
  }

  [[nodiscard]] Cell* address_of(std::uint32_t index) const noexcept {
    const std::size_t segment = segment_of(index);
    return segments_[segment] + (index + block - (block << segment));
  }

  // Both acquires pair with the release in `push`, which also orders `next_free`.
  Cell* pop(FreeList& list) const noexcept {
    Head head = list.head.load(std::memory_order_acquire);
    while (first_of(head) != Cell::none) {
      Cell* cell = address_of(first_of(head));
      const Head rest = with_first(head + one_pop, cell->next_free.load(std::memory_order_relaxed));
      if (list.head.compare_exchange_weak(head, rest, std::memory_order_acquire)) {
        return cell;
      }
    }
    return nullptr;
  }

  /// Pre: `first` is linked to `last`.
  static void push(FreeList& list, const Cell& first, Cell& last) noexcept {
    Head head = list.head.load(std::memory_order_relaxed);  // a guess, which the swap checks
    do {
      last.next_free.store(first_of(head), std::memory_order_relaxed);
      // Pairs with the acquires in `pop`.
    } while (!list.head.compare_exchange_weak(
        head, with_first(head, first.index), std::memory_order_release, std::memory_order_relaxed));
  }

  Cell& take_elsewhere(std::uint32_t shard);
  Cell* steal(std::uint32_t shard) noexcept;
  Cell& grow(FreeList& list);

  TimerTable& table_;
  const State::Bits first_generation_;
  const std::size_t max_cells_;
  /// Each is written once, before the first of its cells is counted in `size_`.
  std::array<Cell*, std::bit_width(most_cells / block)> segments_{};
  std::atomic<std::uint32_t> size_{0};
  std::atomic<std::uint32_t> written_off_{0};
  std::array<FreeList, shard_count> free_;
  std::mutex growth_;
};

}  // namespace tickwheel::detail
