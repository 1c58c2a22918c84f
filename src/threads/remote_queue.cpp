#include "remote_queue.hpp"

#include <algorithm>
#include <utility>

#include "backoff.hpp"

namespace tickwheel::detail {

RemoteQueue::RemoteQueue(TableOptions options, Callback wake)
    : TimerTable{std::move(options)}, wake_{std::move(wake)} {}

RemoteTimers RemoteQueue::handle() {
  return {shared_from_this(), std::make_shared<Lease>(shared_from_this())};
}

void RemoteQueue::submit(Cell& cell) noexcept {
  Inbox& inbox = inboxes_[shard_of_this_thread()];
  push(inbox, cell);
  const std::uint32_t backlog = inbox.backlog.load(std::memory_order_relaxed) + 1;
  inbox.backlog.store(backlog % backlog_limit, std::memory_order_relaxed);
  if (backlog == backlog_limit) {
    wake();
  }
}

bool RemoteQueue::admit(Cell& cell, State before, TimePoint deadline) noexcept {
  if (!before.any(State::queued)) {
    submit(cell);
  }
  if (must_wake_for(deadline)) {
    wake();
  }
  return !closed();
}

// Sequentially consistent: pairs with the load and the exchange in `collect`, and comes before the
// look at `awake_by_`.
void RemoteQueue::push(Inbox& inbox, Cell& cell) noexcept {
  Cell* newest = inbox.newest.load();
  do {
    cell.next_queued = newest;
  } while (!inbox.newest.compare_exchange_weak(newest, &cell));
}

// Counts itself and then reads the flag; `shut_down` sets the flag and then reads the count.
void RemoteQueue::wake() noexcept {
  wakers_.fetch_add(1);
  if (!closed()) {
    wake_();
  }
  wakers_.fetch_sub(1);
}

void RemoteQueue::shut_down() noexcept {
  close();
  await_runs();
  for (Backoff backoff; wakers_.load() != 0;) {
    backoff.pause();
  }
}

// A cell that is used again keeps its place in the inbox, so the order of scheduling has to be
// restored. Whatever a thread scheduled before a timer of this batch is in the inboxes by now.
void RemoteQueue::collect() {
  const auto has_cells = [](const Inbox& inbox) { return inbox.newest.load() != nullptr; };
  if (taken_ == nullptr && entries_.empty() && std::ranges::none_of(inboxes_, has_cells)) {
    return;  // without writing to a line that every producer reads
  }
  const std::uint64_t batch = end_batch();
  list_taken();
  for (Inbox& inbox : inboxes_) {
    if (has_cells(inbox)) {
      inbox.backlog.store(0, std::memory_order_relaxed);
      taken_ = inbox.newest.exchange(nullptr);
      list_taken();
    }
  }
  // Newest first is how they mostly are already.
  std::ranges::sort(entries_, std::ranges::greater{}, &Entry::sequence);
  for (; !entries_.empty(); entries_.pop_back()) {
    file_or_defer(entries_.back(), batch);
  }
  if (entries_.capacity() > std::size_t{backlog_limit} * shard_count) {
    entries_ = std::vector<Entry>{};
  }
}

void RemoteQueue::list_taken() {
  for (; taken_ != nullptr; taken_ = taken_->next_queued) {
    static_cast<void>(taken_->state.load());  // makes `sequence` at least as new as this state
    entries_.push_back({taken_->sequence.load(std::memory_order_relaxed), taken_});
  }
}

// A timer that was scheduled during `collect` might overtake one that came too late for it, and so
// waits for the next. Its thread has seen the latest `announce_sleep`, and wakes the loop if need
// be.
void RemoteQueue::file_or_defer(const Entry& entry, std::uint64_t batch) noexcept {
  Cell& cell = *entry.cell;
  for (;;) {
    const State state = cell.state.load();
    if (state.belongs_in_wheel() &&
        (cell.batch.load(std::memory_order_relaxed) > batch ||
         cell.sequence.load(std::memory_order_relaxed) != entry.sequence)) {
      push(inboxes_[shard_of_this_thread()], cell);
      return;
    }
    if (file(cell, state)) {
      return;
    }
  }
}

void RemoteQueue::expire(Cell& cell) {
  const auto ticket = claim(cell);
  if (!ticket) {
    return;
  }
  start(*ticket);
  // A burst catches up within this advance. A wrong guess here costs only time.
  if (ticket->sent.any(State::periodic) && cell.deadline.load(std::memory_order_relaxed) <= now()) {
    collect();
  }
}

TimePoint RemoteQueue::prepare_to_sleep(TimePoint present) {
  announce_sleep(present);
  collect();
  return settle_sleep();
}

bool RemoteQueue::has_work() {
  if (has_users()) {
    return true;
  }
  collect();
  return !wheel().empty();
}

}  // namespace tickwheel::detail
