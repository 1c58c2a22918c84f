#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "cell_pool.hpp"
#include "shard.hpp"

namespace tickwheel::detail {

/// The way of a changed cell to the wheel: as a node of a lock-free list. It is on a list once at
/// most, however often it changes or is used again, so commands coalesce and take no memory.
///
/// The host takes all lists at once, as a batch, and files it a portion at a time. A cell that is
/// used again keeps its place in its list, so the order of scheduling is restored from stamps.
class CellInbox {
 public:
  explicit CellInbox(const CellPool& cells) noexcept : cells_{cells} {}

  // From any thread.

  /// Above this thread's earlier stamps, and above the limit of every batch that has been taken.
  [[nodiscard]] std::uint64_t stamp() const noexcept {
    thread_local std::uint64_t last = 0;
    last = std::max(last, limit_.load()) + 1;
    return last;
  }

  /// For the thread that has set the cell's `queued`. True: so many have gathered that the caller
  /// should wake the host, which then has few to file when a deadline comes.
  [[nodiscard]] bool submit(Cell& cell) noexcept {
    List& list = lists_[shard_of_this_thread()];
    push(list, cell);
    const std::uint32_t length = list.length.load(std::memory_order_relaxed) + 1;
    list.length.store(length % long_list, std::memory_order_relaxed);
    return length == long_list;
  }

  // For the host.

  [[nodiscard]] bool in_batch() const noexcept { return in_batch_; }
  [[nodiscard]] bool empty() const noexcept;

  /// Files a portion of the batch in hand, or else of a new one. True if the batch is done. If it
  /// throws `std::bad_alloc`, the next call goes on from there.
  bool collect();

  /// The earliest deadline among the timers that the last batch left to the next.
  [[nodiscard]] TimePoint first_deferred() const noexcept { return first_deferred_; }

 private:
  static constexpr std::uint32_t long_list = 4096;
  static constexpr std::size_t portion = 8192;

  struct alignas(shard_alignment) List {
    std::atomic<std::uint32_t> newest{Cell::none};
    /// An estimate, which orders nothing.
    std::atomic<std::uint32_t> length{0};
  };

  struct Entry {
    std::uint64_t stamp;
    Cell* cell;
  };
  /// At most a portion of the batch, with the lowest stamp last.
  using Run = std::vector<Entry>;

  // Sequentially consistent: pairs with `take_batch`, and comes before the look at `awake_by_`.
  static void push(List& list, Cell& cell) noexcept {
    const std::uint32_t index = cell.index;
    std::uint32_t newest = list.newest.load();
    do {
      cell.next_queued = newest;
    } while (!list.newest.compare_exchange_weak(newest, index));
  }

  static bool starts_later(const Run& run, const Run& other) noexcept {
    return run.back().stamp > other.back().stamp;
  }

  void take_batch() noexcept;
  bool sort_portion();
  bool file_portion() noexcept;
  void file_or_defer(const Entry& entry) noexcept;

  std::array<List, shard_count> lists_;
  /// The highest stamp that the latest batch may file.
  alignas(shard_alignment) std::atomic<std::uint64_t> limit_{0};

  alignas(shard_alignment) const CellPool& cells_;
  bool in_batch_ = false;
  TimePoint first_deferred_ = TimePoint::max();
  /// What is left of the lists that were taken.
  std::array<std::uint32_t, shard_count> taken_{};
  /// The run that is being made. Between batches it is empty, and keeps its memory.
  Run spare_;
  /// A heap.
  std::vector<Run> runs_;
};

}  // namespace tickwheel::detail
