#include <tickwheel/threads/timer_thread.hpp>

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

#include "crew.hpp"
#include "timer_table.hpp"

namespace tickwheel {
namespace detail {
namespace {

/// Shared timers whose wheel belongs to whoever has the mutex: each thread files its own changes.
class LockedWheel final : public TimerTable {
 public:
  explicit LockedWheel(TableOptions options) : TimerTable{std::move(options)} {}

  static std::shared_ptr<TimerTable> launch(TimerThreadOptions options) {
    const auto table = std::make_shared<LockedWheel>(TableOptions{
        .resolution = options.resolution,
        .max_timers = options.max_timers,
        .on_error = std::move(options.on_error),
    });
    table->add_user();  // for good: this host does not end for want of users
    table->crew_.start([table] { table->serve(); });
    return table;
  }

  void shut_down() noexcept {
    close();
    wake();
    if (!in_callback()) {
      await_runs();
      crew_.join();
    }
  }

 private:
  /// A condition variable adds its timeout to a clock, where a long one overflows.
  static constexpr Duration longest_wait = std::chrono::hours{24};

  void serve() {
    std::unique_lock lock{mutex_};
    while (!closed()) {
      wheel().advance_to(now());
      const TimePoint present = now();
      announce_sleep(present);
      if (const TimePoint until = settle_sleep(); until > present) {
        woken_.wait_until(lock, std::min(until, present + longest_wait),
                          [this] { return is_woken_; });
      }
      is_woken_ = false;
    }
  }

  void submit(Cell& cell) noexcept override {
    const std::lock_guard lock{mutex_};
    file_as_it_is(cell);
  }

  // All under the lock: once that is free, the callback may run and destroy this.
  bool admit(Cell& cell, State before, TimePoint deadline) noexcept override {
    const std::lock_guard lock{mutex_};
    if (!before.any(State::queued)) {
      file_as_it_is(cell);
    }
    if (must_wake_for(deadline)) {
      is_woken_ = true;
      woken_.notify_one();
    }
    return !closed();
  }

  static void file_as_it_is(Cell& cell) noexcept {
    while (!file(cell, cell.state.load())) {
    }
  }

  void wake() noexcept override {
    {
      const std::lock_guard lock{mutex_};
      is_woken_ = true;
    }
    woken_.notify_one();
  }

  // A wheel lets its callback do anything to it. Here, other threads do that in the callback's
  // stead.
  void expire(Cell& cell) override {
    if (const auto ticket = claim(cell)) {
      mutex_.unlock();
      start(*ticket);
      mutex_.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
  Crew crew_;
};

}  // namespace
}  // namespace detail

TimerThread::TimerThread() : TimerThread{TimerThreadOptions{}} {}

TimerThread::TimerThread(TimerThreadOptions options)
    : SharedTimers{detail::LockedWheel::launch(std::move(options))} {}

TimerThread::~TimerThread() { shutdown(); }

void TimerThread::shutdown() noexcept {
  // A copy, since the captures that this releases may own `*this`.
  std::static_pointer_cast<detail::LockedWheel>(table())->shut_down();
}

}  // namespace tickwheel
