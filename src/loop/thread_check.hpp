#pragma once

#include <tickwheel/adapters/detail/fork_watch.hpp>
#include <tickwheel/core/detail/wheel_access.hpp>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace tickwheel::detail {

/// Aborts when a wheel is used beside the thread that is running its loop. It is always installed,
/// so that the program's own `NDEBUG` decides, and not the library's.
class ThreadCheck {
 public:
  explicit ThreadCheck(Wheel& wheel) : wheel_{wheel} {
    WheelAccess::set_thread_check(wheel_, check, this);
  }
  ThreadCheck(const ThreadCheck&) = delete;
  ThreadCheck& operator=(const ThreadCheck&) = delete;
  ~ThreadCheck() { WheelAccess::set_thread_check(wheel_, nullptr, nullptr); }

  // Relaxed, with no partner: a correct program has ordered its use of the wheel by other means.
  void enter() noexcept { runner_.store(std::this_thread::get_id(), std::memory_order_relaxed); }
  void leave() noexcept { runner_.store({}, std::memory_order_relaxed); }

 private:
  static void check(const void* self) {
    const auto& state = *static_cast<const ThreadCheck*>(self);
    const auto runner = state.runner_.load(std::memory_order_relaxed);
    // In a forked child, the runner does not exist.
    if (runner != std::thread::id{} && runner != std::this_thread::get_id() &&
        !state.fork_watch_.inherited()) {
      std::fputs(
          "tickwheel: a running loop's wheel was used from another thread; use remote() or "
          "post()\n",
          stderr);
      std::abort();
    }
  }

  Wheel& wheel_;
  std::atomic<std::thread::id> runner_;
  ForkWatch fork_watch_;
};

}  // namespace tickwheel::detail
