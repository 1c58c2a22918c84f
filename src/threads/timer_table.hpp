#pragma once

#include <tickwheel/threads/cancel.hpp>
#include <tickwheel/threads/executor.hpp>
#include <tickwheel/tickwheel.hpp>

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>

#include "cell.hpp"
#include "cell_pool.hpp"

namespace tickwheel::detail {

struct TableOptions {
  TimePoint (*clock)() = steady_time;
  Duration resolution{};
  std::size_t max_timers = 0;
  ErrorHandler on_error{};
  State::Bits first_generation = 1;
};

/// The life of timers that threads share, from scheduling to the end of the last run.
///
/// A timer's cell is the truth about it; the wheel is only an index of the cells by deadline, and
/// may lag. So no answer has to wait for the wheel. A host, which derives from this class, decides
/// how a changed cell reaches the wheel (`submit`) and how the wheel's thread sleeps (`wake`).
///
/// No user code runs while a mutex is locked. All atomics here are sequentially consistent.
class TimerTable : public std::enable_shared_from_this<TimerTable> {
 public:
  struct Repeat {
    Duration period;
    Missed missed;
  };

  /// One run, sent to an executor.
  struct Ticket {
    Cell* cell;
    State sent;

    friend bool operator==(const Ticket&, const Ticket&) = default;
  };

  TimerTable(const TimerTable&) = delete;
  TimerTable& operator=(const TimerTable&) = delete;
  virtual ~TimerTable() = default;

  // From any thread. See SharedTimers.

  [[nodiscard]] TimePoint now() const noexcept { return options_.clock(); }
  [[nodiscard]] Duration resolution() const noexcept { return options_.resolution; }
  /// `repeat` is null for a one-shot timer.
  TimerId schedule(TimePoint deadline, Callback& callback, const Executor& executor,
                   const Repeat* repeat);
  bool reschedule(TimerId id, TimePoint deadline) noexcept;
  Cancel cancel(TimerId id) noexcept;
  Cancel cancel_and_wait(TimerId id) noexcept;

  /// Refuses new timers, and cancels the others.
  void close() noexcept;
  [[nodiscard]] bool closed() const noexcept { return closed_.load(); }
  /// Pre: closed. Waits for the runs that have begun, unless this thread is inside one.
  void await_runs() noexcept;
  [[nodiscard]] bool in_callback() const noexcept;

  /// Calls the callback, unless the timer has been cancelled or moved since it was sent. With a
  /// `refusal`, reports that in its place. False if it did neither.
  bool redeem(Ticket ticket, const std::exception_ptr& refusal) noexcept;

  /// A count of the handles and jobs that may yet change a timer. The last to go wakes the host.
  void add_user() noexcept { users_.fetch_add(1); }
  void remove_user() noexcept;

  /// For the host alone. It is on manual time, to be advanced to readings of the clock: a burst
  /// then catches up within one advance, and yet every advance ends.
  [[nodiscard]] Wheel& wheel() noexcept { return wheel_; }

 protected:
  explicit TimerTable(TableOptions options);

  /// This thread has set the cell's `queued`. The host must see to it that `file` is called.
  virtual void submit(Cell& cell) noexcept = 0;
  /// This thread has armed a cell that was `before`. The host submits it unless it was queued
  /// already, wakes if `must_wake_for(deadline)`, and then answers `!closed()`.
  virtual bool admit(Cell& cell, State before, TimePoint deadline) noexcept = 0;
  /// Ends the host's present or next sleep.
  virtual void wake() noexcept = 0;
  /// The wheel's callback for a cell. The host calls `claim` and then `start`.
  virtual void expire(Cell& cell) = 0;

  // With the wheel.

  /// Clears `queued`, and makes the wheel agree with the cell. False, and no effect, if the state
  /// is no longer `seen`.
  static bool file(Cell& cell, State seen) noexcept;
  /// Wins or loses the race for a timer that the wheel says is due.
  std::optional<Ticket> claim(Cell& cell) const noexcept;

  /// The first step of going to sleep. The host then files all that was submitted, and sleeps until
  /// the time that `settle_sleep` returns.
  void announce_sleep(TimePoint present) noexcept;
  [[nodiscard]] TimePoint settle_sleep() noexcept;

  // Without the wheel.

  /// Pre: its cell is submitted. True if the host might sleep past `deadline`; the caller, and no
  /// other for that deadline, must then wake it.
  [[nodiscard]] bool must_wake_for(TimePoint deadline) noexcept;

  /// Runs a claimed timer, or sends it to its executor.
  void start(Ticket ticket) noexcept;

  [[nodiscard]] bool has_users() const noexcept { return users_.load() != 0; }
  /// Timers scheduled from now on carry a higher `Cell::batch` than the one returned.
  std::uint64_t end_batch() noexcept { return batch_.fetch_add(1); }

 private:
  friend struct Cell;

  [[nodiscard]] Cell* find(TimerId id) const noexcept;
  void notify_wheel(Cell& cell, State before) noexcept;

  void send(Ticket ticket) noexcept;
  void run(Cell& cell, const std::exception_ptr& refusal) noexcept;
  void finish_run(Cell& cell) noexcept;
  void rearm_and_release(Cell& cell, TimePoint deadline) noexcept;

  bool release(Cell& cell) noexcept;
  void end_held(Cell& cell) noexcept;
  void recycle(Cell& cell, State before) noexcept;
  void await_end(Cell& cell, State::Bits generation) noexcept;

  const TableOptions options_;
  std::atomic<bool> closed_{false};

  /// The host will have filed everything submitted by this time. A producer submits and then reads
  /// it; the host writes it and then looks for what was submitted. So one of them sees the other.
  alignas(shard_alignment) std::atomic<TimePoint> awake_by_{TimePoint::max()};
  std::atomic<std::uint64_t> batch_{0};

  alignas(shard_alignment) Wheel wheel_;
  CellPool cells_;

  std::atomic<std::size_t> users_{0};
  std::mutex ending_mutex_;
  std::condition_variable ended_;
};

/// Keeps a table alive, and counts as one of its users.
class Lease {
 public:
  explicit Lease(std::shared_ptr<TimerTable> table) noexcept : table_{std::move(table)} {
    table_->add_user();
  }
  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease&&) = delete;
  ~Lease() {
    if (table_) {
      table_->remove_user();
    }
  }

  TimerTable* operator->() const noexcept { return table_.get(); }

 private:
  std::shared_ptr<TimerTable> table_;
};

}  // namespace tickwheel::detail
