#include "cell_inbox.hpp"

#include <utility>

namespace tickwheel::detail {

bool CellInbox::empty() const noexcept {
  return !in_batch_ && std::ranges::all_of(lists_, [](const List& list) {
    return list.newest.load() == Cell::none;
  });
}

bool CellInbox::collect() {
  if (!in_batch_) {
    first_deferred_ = TimePoint::max();
    if (empty()) {
      return true;  // without writing to a line that every producer reads
    }
    take_batch();
  }
  in_batch_ = !sort_portion() || !file_portion();
  return !in_batch_;
}

// A stamp within the new limit was made before the limit was stored, so whatever its thread
// scheduled earlier is in the lists by now. Any limit would keep the order. The clock gives one
// that covers the stamps made so far, whatever other tables their threads have used, since no
// thread schedules more than once a nanosecond.
void CellInbox::take_batch() noexcept {
  const auto clock = static_cast<std::uint64_t>(steady_time().time_since_epoch().count());
  limit_.store(std::max(clock, limit_.load() + 1));
  for (std::uint32_t shard = 0; shard != shard_count; ++shard) {
    List& list = lists_[shard];
    taken_[shard] = Cell::none;
    if (list.newest.load() != Cell::none) {
      list.length.store(0, std::memory_order_relaxed);
      taken_[shard] = list.newest.exchange(Cell::none);
    }
  }
  in_batch_ = true;
}

// True if the whole batch is in runs.
bool CellInbox::sort_portion() {
  for (std::uint32_t& index : taken_) {
    while (index != Cell::none && spare_.size() != portion) {
      Cell& cell = cells_[index];
      // Reading the state first makes the stamp at least as new.
      const bool armed = cell.state.load().belongs_in_wheel();
      spare_.push_back({armed ? cell.order.load(std::memory_order_relaxed) : 0, &cell});
      index = cell.next_queued;
    }
  }
  const bool all = spare_.size() != portion;
  if (!spare_.empty()) {
    // Newest first is how they mostly are already.
    if (!std::ranges::is_sorted(spare_, std::ranges::greater{}, &Entry::stamp)) {
      std::ranges::sort(spare_, std::ranges::greater{}, &Entry::stamp);
    }
    runs_.emplace_back().swap(spare_);
    std::ranges::push_heap(runs_, starts_later);
  }
  return all;
}

// True if none is left.
bool CellInbox::file_portion() noexcept {
  for (std::size_t left = portion; left != 0 && !runs_.empty();) {
    std::ranges::pop_heap(runs_, starts_later);
    Run& run = runs_.back();
    do {
      file_or_defer(run.back());
      run.pop_back();
    } while (--left != 0 && !run.empty() && !starts_later(run, runs_.front()));
    if (run.empty()) {
      spare_ = std::move(run);
      runs_.pop_back();
    } else {
      std::ranges::push_heap(runs_, starts_later);
    }
  }
  return runs_.empty();
}

// A timer that was scheduled after the batch was taken might overtake one that came too late for
// it, and so waits for the next.
void CellInbox::file_or_defer(const Entry& entry) noexcept {
  Cell& cell = *entry.cell;
  State state = cell.state.load();
  do {
    if (state.belongs_in_wheel() && (entry.stamp > limit_.load(std::memory_order_relaxed) ||
                                     entry.stamp != cell.order.load(std::memory_order_relaxed))) {
      first_deferred_ = std::min(first_deferred_, cell.deadline.load(std::memory_order_relaxed));
      push(lists_[shard_of_this_thread()], cell);
      return;
    }
  } while (!cell.state.compare_exchange_weak(state, state.without(State::queued)));
  cell.timer.cancel();  // a restart would not go to the end of its tick's line
  if (state.belongs_in_wheel()) {
    // If this deadline is being replaced, `claim` will find the cell moving or queued again.
    cell.timer.start_at(cell.deadline.load(std::memory_order_relaxed));
  }
}

}  // namespace tickwheel::detail
