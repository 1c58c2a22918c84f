#pragma once

#include <tickwheel/threads.hpp>
#if defined(__linux__)
#include <tickwheel/loop.hpp>
#endif

#include <chrono>
#include <memory>
#include <thread>
#include <utility>

namespace tickwheel::test {

/// Waits for another thread. If that never gets there, the test's timeout reports it.
template <class Condition>
void await(Condition condition) {
  for (int tries = 0; !condition(); ++tries) {
    if (tries < 100) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds{100});
    }
  }
}

inline constexpr Duration fine_resolution = std::chrono::microseconds{1};

/// The two ways to have shared timers run on another thread, behind one face.
class ThreadHost {
 public:
  explicit ThreadHost(RemoteOptions options = {})
      : thread_{{fine_resolution, options.max_timers, std::move(options.on_error)}} {}

  [[nodiscard]] const detail::SharedTimers& timers() const { return thread_; }
  void shut_down() { thread_.shutdown(); }

 private:
  TimerThread thread_;
};

#if defined(__linux__)
class LoopHost {
 public:
  explicit LoopHost(RemoteOptions options = {})
      : loop_{std::make_unique<EventLoop>(
            LoopOptions{.resolution = fine_resolution, .remote = std::move(options)})},
        timers_{loop_->remote()},
        thread_{[this] { loop_->run(); }} {}
  LoopHost(const LoopHost&) = delete;
  LoopHost& operator=(const LoopHost&) = delete;
  ~LoopHost() { shut_down(); }

  [[nodiscard]] const detail::SharedTimers& timers() const { return timers_; }

  void shut_down() {
    if (loop_) {
      loop_->stop();
      thread_.join();
      loop_.reset();
    }
  }

 private:
  std::unique_ptr<EventLoop> loop_;
  RemoteTimers timers_;
  std::thread thread_;
};
#endif

}  // namespace tickwheel::test
