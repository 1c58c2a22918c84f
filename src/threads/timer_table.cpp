#include "timer_table.hpp"

#include <tickwheel/core/detail/period.hpp>

#include <stdexcept>
#include <utility>

#include "backoff.hpp"
#include "job.hpp"
#include "report.hpp"

namespace tickwheel::detail {
namespace {

constexpr State::Bits index_mask = (State::Bits{1} << State::index_bits) - 1;

TimerId id_of(const Cell& cell, State state) noexcept {
  return TimerId::from_integer(state.generation() << State::index_bits | cell.index);
}

State::Bits generation_of(TimerId id) noexcept { return id.to_integer() >> State::index_bits; }

thread_local std::uint64_t scheduled_by_this_thread = 0;

/// Marks this thread as being inside a timer's user code, which it must therefore not wait for.
/// They nest when a callback runs a loop or an executor's jobs.
class Inside {
 public:
  Inside(const TimerTable& table, const Cell& cell) noexcept
      : table_{table}, cell_{cell}, outer_{std::exchange(innermost, this)} {}
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() { innermost = outer_; }

  /// A null `cell` stands for any.
  static bool of(const TimerTable& table, const Cell* cell) noexcept {
    for (const Inside* mark = innermost; mark != nullptr; mark = mark->outer_) {
      if (&mark->table_ == &table && (cell == nullptr || &mark->cell_ == cell)) {
        return true;
      }
    }
    return false;
  }

 private:
  static inline thread_local const Inside* innermost = nullptr;

  const TimerTable& table_;
  const Cell& cell_;
  const Inside* outer_;
};

/// Waits until nobody holds the cell, and then holds it in the state `change(state)`. Gives up as
/// soon as that has no value.
template <class Change>
std::optional<State> hold(Cell& cell, Change change) noexcept {
  Backoff backoff;
  State state = cell.state.load();
  while (const std::optional<State> next = change(state)) {
    if (state.any(State::held)) {
      backoff.pause();
      state = cell.state.load();
    } else if (cell.state.compare_exchange_weak(state, next->with(State::held))) {
      return next;
    }
  }
  return std::nullopt;
}

bool is_valid(const TimerTable::Ticket& ticket, State state) noexcept {
  return state.generation() == ticket.sent.generation() && state.phase() == Phase::sent &&
         state.round() == ticket.sent.round() && !state.any(State::stopped);
}

/// False if `time` is no later than `limit` already.
bool lower(std::atomic<TimePoint>& time, TimePoint limit) noexcept {
  TimePoint seen = time.load();
  while (limit < seen) {
    if (time.compare_exchange_weak(seen, limit)) {
      return true;
    }
  }
  return false;
}

[[noreturn]] void refuse_closed() {
  throw std::runtime_error("tickwheel: the timers have been shut down");
}

}  // namespace

Cell::Cell(TimerTable& table, std::uint32_t position, State::Bits generation)
    : state{State{generation}},
      index{position},
      timer{table.wheel_, [&table, this] { table.expire(*this); }} {}

TimerTable::TimerTable(TableOptions options)
    : options_{std::move(options)},
      wheel_{{.resolution = options_.resolution, .clock = manual_time}},
      cells_{*this, options_.max_timers, options_.first_generation} {
  wheel_.advance_to(now());
  wheel_.reserve(0);  // all of its levels: filing a cell has nobody to fail to
}

// Scheduling, moving and cancelling

TimerId TimerTable::schedule(TimePoint deadline, Callback& callback, const Executor& executor,
                             const Repeat* repeat) {
  refuse_empty(callback);
  if (closed()) {
    refuse_closed();
  }
  auto own_executor = executor ? std::make_shared<const Executor>(executor) : nullptr;
  Cell& cell = cells_.take();
  State::Bits flags = State::queued;
  if (own_executor) {
    flags |= State::has_executor;
    cell.executor = std::move(own_executor);
  }
  if (repeat != nullptr) {
    flags |= State::periodic;
    cell.period = repeat->period;
    cell.missed = repeat->missed;
  }
  std::construct_at(&cell.callback, std::move(callback));  // over an empty one
  cell.deadline.store(deadline, std::memory_order_relaxed);
  cell.sequence.store(++scheduled_by_this_thread, std::memory_order_relaxed);
  cell.batch.store(batch_.load(), std::memory_order_relaxed);

  const State before = cell.update([&](State state) { return state.in(Phase::armed).with(flags); });
  const TimerId id = id_of(cell, before);
  // `close` sets the flag and then looks at the cells, so it sees this timer or is seen here.
  if (!admit(cell, before, deadline) && cancel(id) == Cancel::prevented) {
    refuse_closed();
  }
  return id;
}

bool TimerTable::reschedule(TimerId id, TimePoint deadline) noexcept {
  Cell* cell = find(id);
  if (cell == nullptr) {
    return false;
  }
  const auto holding = hold(*cell, [&](State state) -> std::optional<State> {
    if (!state.lives_as(generation_of(id)) || state.any(State::stopped)) {
      return std::nullopt;
    }
    if (state.phase() != Phase::running) {
      return state.in(Phase::armed).with(State::moving);
    }
    return state.any(State::periodic) ? std::optional{state.with(State::moved)} : std::nullopt;
  });
  if (!holding) {
    return false;
  }
  if (holding->phase() == Phase::running) {
    cell->deadline.store(deadline, std::memory_order_relaxed);
    release(*cell);
  } else {
    rearm_and_release(*cell, deadline);
  }
  return true;
}

Cancel TimerTable::cancel(TimerId id) noexcept {
  Cell* cell = find(id);
  if (cell == nullptr) {
    return Cancel::gone;
  }
  const State before = cell->update([&](State state) {
    if (!state.lives_as(generation_of(id))) [[unlikely]] {
      return state;
    }
    return state.is_busy() ? state.with(State::stopped) : state.vacated();
  });
  if (!before.lives_as(generation_of(id))) [[unlikely]] {
    return Cancel::gone;
  }
  if (before.is_busy()) [[unlikely]] {
    if (before.phase() == Phase::running) {
      return Cancel::running;
    }
    return before.any(State::stopped) ? Cancel::gone : Cancel::prevented;
  }
  // The captures go last, when there is nothing left for their destructors to disturb.
  const Callback callback = std::move(cell->callback);
  const auto executor = std::move(cell->executor);
  recycle(*cell, before);
  return Cancel::prevented;
}

Cancel TimerTable::cancel_and_wait(TimerId id) noexcept {
  const Cancel found = cancel(id);
  if (found == Cancel::running && !Inside::of(*this, find(id))) {
    await_end(*find(id), generation_of(id));
  }
  return found;
}

inline Cell* TimerTable::find(TimerId id) const noexcept {
  const auto index = static_cast<std::uint32_t>(id.to_integer() & index_mask);
  return index < cells_.size() ? &cells_[index] : nullptr;
}

// Telling the wheel, and waking its thread

// Pre: this thread has just replaced `before` with a state that is queued.
inline void TimerTable::notify_wheel(Cell& cell, State before) noexcept {
  if (!before.any(State::queued)) {
    submit(cell);
  }
}

bool TimerTable::must_wake_for(TimePoint deadline) noexcept { return lower(awake_by_, deadline); }

// A time that has not come yet stands, even if the timer it was for is gone. Otherwise each timeout
// that is scheduled and cancelled on an idle host would wake it.
void TimerTable::announce_sleep(TimePoint present) noexcept {
  const TimePoint next = wheel_.next_wakeup().value_or(TimePoint::max());
  const TimePoint standing = awake_by_.load();
  if (standing <= present || (next != standing && next < saturating_add(standing, resolution()))) {
    awake_by_.store(next);
  }
}

TimePoint TimerTable::settle_sleep() noexcept {
  lower(awake_by_, wheel_.next_wakeup().value_or(TimePoint::max()));
  return awake_by_.load();
}

void TimerTable::remove_user() noexcept {
  if (users_.fetch_sub(1) == 1) {
    wake();
  }
}

bool TimerTable::file(Cell& cell, State seen) noexcept {
  if (!cell.state.compare_exchange_strong(seen, seen.without(State::queued))) {
    return false;
  }
  cell.timer.cancel();  // a restart would not go to the end of its tick's line
  if (seen.belongs_in_wheel()) {
    // If this deadline is being replaced, `claim` will find the cell moving or queued again.
    cell.timer.start_at(cell.deadline.load(std::memory_order_relaxed));
  }
  return true;
}

// Running

std::optional<TimerTable::Ticket> TimerTable::claim(Cell& cell) const noexcept {
  State state = cell.state.load();
  // A timer that `close` has missed is about to be refused, and must not run in the meantime.
  while (state.belongs_in_wheel() && !state.any(State::queued | State::moving) && !closed()) {
    const State claimed = state.any(State::has_executor) ? state.in(Phase::sent).next_round()
                                                         : state.in(Phase::running);
    if (cell.state.compare_exchange_weak(state, claimed)) {
      return Ticket{&cell, claimed};
    }
  }
  return std::nullopt;
}

void TimerTable::start(Ticket ticket) noexcept {
  if (ticket.sent.phase() == Phase::sent) {
    send(ticket);
  } else {
    run(*ticket.cell, nullptr);
  }
}

void TimerTable::send(Ticket ticket) noexcept {
  Cell& cell = *ticket.cell;
  const auto if_valid = [&](State state) {
    return is_valid(ticket, state) ? std::optional{state} : std::nullopt;
  };
  if (!hold(cell, if_valid)) {
    return;
  }
  const auto executor = cell.executor;  // a cancel may take the cell's copy during the call
  if (!release(cell)) {
    return;
  }
  if (const std::exception_ptr refusal = hand_over(*this, ticket, *executor)) {
    if (!redeem(ticket, refusal)) {
      // The run is not owed any more, or was made after all; but the executor did fail.
      report(options_.on_error, refusal);
    }
  }
}

bool TimerTable::redeem(Ticket ticket, const std::exception_ptr& refusal) noexcept {
  State state = ticket.cell->state.load();
  while (is_valid(ticket, state)) {
    if (ticket.cell->state.compare_exchange_weak(state, state.in(Phase::running))) {
      run(*ticket.cell, refusal);
      return true;
    }
  }
  return false;
}

void TimerTable::run(Cell& cell, const std::exception_ptr& refusal) noexcept {
  {
    const Inside inside{*this, cell};
    if (refusal) {
      report(options_.on_error, refusal);
    } else {
      call_and_report(cell.callback, options_.on_error);
    }
  }
  finish_run(cell);
}

// A periodic timer is armed again only here, which is why its runs cannot overlap.
void TimerTable::finish_run(Cell& cell) noexcept {
  const auto state = hold(cell, [](State same) { return std::optional{same}; });
  if (!state || !state->any(State::periodic) || state->any(State::stopped)) {
    end_held(cell);
  } else if (state->any(State::moved)) {
    rearm_and_release(cell, cell.deadline.load(std::memory_order_relaxed));
  } else {
    rearm_and_release(cell, next_run(cell.deadline.load(std::memory_order_relaxed),
                                     {cell.period, cell.missed}, now(), resolution()));
  }
}

// The hold lasts until the cell is submitted. Otherwise another thread could find it queued, count
// on that, and wake the host before there was anything to find.
void TimerTable::rearm_and_release(Cell& cell, TimePoint deadline) noexcept {
  cell.deadline.store(deadline, std::memory_order_relaxed);
  notify_wheel(cell, cell.update([](State state) {
    return state.in(Phase::armed).without(State::moving | State::moved).with(State::queued);
  }));
  // Once it is released, its callback may destroy the caller's owner of this table.
  const auto to_wake = must_wake_for(deadline) ? shared_from_this() : nullptr;
  release(cell);
  if (to_wake) {
    to_wake->wake();
  }
}

// Ending

// False: it was cancelled while held, and has been ended instead.
bool TimerTable::release(Cell& cell) noexcept {
  State state = cell.state.load();
  while (!state.any(State::stopped) || state.phase() == Phase::running) {
    if (cell.state.compare_exchange_weak(state, state.without(State::held))) {
      return true;
    }
  }
  const auto keep_alive = shared_from_this();  // the captures may own the caller's handle
  end_held(cell);
  return false;
}

// The captures go first, so that whoever waits for the end finds them destroyed.
void TimerTable::end_held(Cell& cell) noexcept {
  {
    const Inside inside{*this, cell};
    const Callback callback = std::move(cell.callback);
    const auto executor = std::move(cell.executor);
  }
  const State before = cell.update([](State state) { return state.vacated(); });
  recycle(cell, before);
  if (before.any(State::awaited)) {
    const std::lock_guard lock{ending_mutex_};
    ended_.notify_all();
  }
}

// Pre: this thread has just vacated `before`.
inline void TimerTable::recycle(Cell& cell, State before) noexcept {
  if (before.phase() == Phase::armed) {
    notify_wheel(cell, before);
  }
  if (before.generation() == State::last_generation) [[unlikely]] {
    cells_.write_off_one();
  } else {
    cells_.give_back(cell);
  }
}

// Pre: that generation is stopped or over, so that it ends in `end_held` if it has not yet.
void TimerTable::await_end(Cell& cell, State::Bits generation) noexcept {
  std::unique_lock lock{ending_mutex_};
  cell.update(
      [&](State state) { return state.lives_as(generation) ? state.with(State::awaited) : state; });
  ended_.wait(lock, [&] { return !cell.state.load().lives_as(generation); });
}

// Shutting down

void TimerTable::close() noexcept {
  closed_.store(true);
  for (std::uint32_t index = 0; index != cells_.size(); ++index) {
    cancel(id_of(cells_[index], cells_[index].state.load()));
  }
}

void TimerTable::await_runs() noexcept {
  if (in_callback()) {
    return;
  }
  for (std::uint32_t index = 0; index != cells_.size(); ++index) {
    if (const State state = cells_[index].state.load(); state.any(State::stopped)) {
      await_end(cells_[index], state.generation());
    }
  }
}

bool TimerTable::in_callback() const noexcept { return Inside::of(*this, nullptr); }

}  // namespace tickwheel::detail
