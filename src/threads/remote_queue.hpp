#pragma once

#include <tickwheel/threads/remote_timers.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "shard.hpp"
#include "timer_table.hpp"

namespace tickwheel::detail {

/// Shared timers for an event loop, whose thread alone has the wheel. A changed cell reaches it as
/// a node of a lock-free list, and is on a list once at most, however often it changes or is used
/// again: commands coalesce, and take no memory of their own.
class RemoteQueue final : public TimerTable {
 public:
  /// `wake` must end the loop's present or next sleep. It is called on any thread, until
  /// `shut_down` returns.
  RemoteQueue(TableOptions options, Callback wake);

  /// From any thread. The other members are for the loop's.
  [[nodiscard]] RemoteTimers handle();

  /// Brings the wheel up to date. Call it before each advance. If it throws `std::bad_alloc`, the
  /// next call goes on from there.
  void collect();

  /// When the loop must be awake again, unless it is woken.
  [[nodiscard]] TimePoint prepare_to_sleep(TimePoint present);

  /// Whether there is a handle, a timer, or a job on an executor.
  [[nodiscard]] bool has_work();

  void shut_down() noexcept;

 private:
  /// A shard wakes the loop for this many cells, so that it files them in small portions.
  static constexpr std::uint32_t backlog_limit = 4096;

  struct alignas(shard_alignment) Inbox {
    std::atomic<Cell*> newest{nullptr};
    /// An estimate, which orders nothing.
    std::atomic<std::uint32_t> backlog{0};
  };

  struct Entry {
    std::uint64_t sequence;
    Cell* cell;
  };

  void submit(Cell& cell) noexcept override;
  bool admit(Cell& cell, State before, TimePoint deadline) noexcept override;
  void wake() noexcept override;
  void expire(Cell& cell) override;

  static void push(Inbox& inbox, Cell& cell) noexcept;
  void list_taken();
  void file_or_defer(const Entry& entry, std::uint64_t batch) noexcept;

  std::array<Inbox, shard_count> inboxes_;
  Callback wake_;
  std::atomic<std::uint32_t> wakers_{0};

  /// Out of an inbox, and not yet in `entries_`.
  Cell* taken_ = nullptr;
  std::vector<Entry> entries_;
};

}  // namespace tickwheel::detail
