#include <tickwheel/threads/timer_thread.hpp>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "crew.hpp"
#include "remote_queue.hpp"

namespace tickwheel {
namespace detail {
namespace {

/// Shared timers with a host of their own, which sleeps on a condition variable.
class ThreadHost final : public RemoteQueue {
 public:
  explicit ThreadHost(TableOptions options)
      : RemoteQueue{std::move(options), [this] { end_sleep(); }} {}

  static std::shared_ptr<TimerTable> launch(TimerThreadOptions options) {
    const auto host = std::make_shared<ThreadHost>(TableOptions{
        .resolution = options.resolution,
        .max_timers = options.max_timers,
        .on_error = std::move(options.on_error),
        .exact_readings = options.exact_readings,
        .callbacks_may_destroy = true,
    });
    host->add_user();  // for good: this host does not end for want of users
    host->crew_.start([host] { host->serve(); });
    return host;
  }

  /// True if the thread has ended. In a forked child, the copy of that thread's share keeps this
  /// object from being destroyed.
  bool stop() noexcept {
    if (inherited()) {
      return false;
    }
    close();
    end_sleep();
    if (in_callback()) {
      return false;
    }
    await_runs();
    return crew_.join();
  }

  void stop_and_shrink() noexcept {
    if (stop() && !shrunk_.exchange(true)) {
      give_memory_back();
    }
  }

 private:
  /// A condition variable turns its timeout into a `time_t`, where a long one overflows.
  static constexpr Duration longest_wait = std::chrono::hours{24};
  static constexpr Duration wait_for_memory = std::chrono::milliseconds{1};
  static constexpr std::size_t callbacks_per_turn = 1024;

  void serve() {
    while (!closed()) {
      sleep_until(take_turn());
    }
    if (!inherited()) {  // a callback may fork, and return in the child
      drop_waiting_runs();
    }
  }

  TimePoint take_turn() {
    try {
      if (begin_turn()) {
        wheel().advance_to(now(), callbacks_per_turn);
      }
      return closed() ? TimePoint::min() : prepare_to_sleep(now());
    } catch (const std::bad_alloc&) {
      return now() + wait_for_memory;
    }
  }

  void sleep_until(TimePoint time) {
    const TimePoint present = now();
    if (time > present) {
      std::unique_lock lock{mutex_};
      woken_.wait_until(lock, std::min(time, present + longest_wait),
                        [this] { return is_woken_.load(); });
    }
    is_woken_.store(false);
  }

  void end_sleep() noexcept {
    if (!is_woken_.exchange(true)) {
      // The host is now either before its look at the flag, or asleep.
      std::unique_lock{mutex_}.unlock();
      woken_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable woken_;
  std::atomic<bool> is_woken_{false};
  std::atomic<bool> shrunk_{false};
  Crew crew_;
};

}  // namespace
}  // namespace detail

TimerThread::TimerThread() : TimerThread{TimerThreadOptions{}} {}

TimerThread::TimerThread(TimerThreadOptions options)
    : SharedTimers{detail::ThreadHost::launch(std::move(options))} {}

TimerThread::~TimerThread() { static_cast<detail::ThreadHost&>(*table()).stop(); }

void TimerThread::shutdown() noexcept {
  // A copy, since the captures that this releases may own `*this`.
  std::static_pointer_cast<detail::ThreadHost>(table())->stop_and_shrink();
}

}  // namespace tickwheel
