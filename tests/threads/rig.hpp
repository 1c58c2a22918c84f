#pragma once

// Shared timers in which one thread plays every part, on a clock that it sets.

#include <gtest/gtest.h>

#include <tickwheel/threads.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "threads/remote_queue.hpp"

namespace tickwheel::test {

using namespace std::chrono_literals;
using Numbers = std::vector<long long>;
using Texts = std::vector<std::string>;

inline TimePoint present;

constexpr TimePoint at(long long milliseconds) {
  return TimePoint{std::chrono::milliseconds{milliseconds}};
}

/// A capture that calls `action` when it is destroyed.
inline std::shared_ptr<void> on_release(std::function<void()> action) {
  return {nullptr, [action = std::move(action)](void*) { action(); }};
}

class Shared : public testing::Test {
 protected:
  explicit Shared(std::size_t max_timers = 100'000, detail::State::Bits generation = 1)
      : queue{open(max_timers, generation)}, timers{queue->handle()} {}
  ~Shared() override { queue->shut_down(); }

  void take_turn() {
    if (queue->begin_turn()) {
      queue->wheel().advance_to(present);
    }
  }

  /// The host stalls until then, and takes turns until its wheel is up to date.
  void jump_to(long long time) {
    present = at(time);
    while (!queue->begin_turn()) {
    }
    queue->wheel().advance_to(present);
  }

  /// The host takes only the turns that it asks for or is woken for. Returns their number.
  int idle_until(long long time) {
    for (int turns = 0;; ++turns) {
      const TimePoint next = queue->prepare_to_sleep(present);
      if (std::exchange(wakes, 0) == 0) {
        present = std::max(present, std::min(next, at(time)));
        if (next > at(time)) {
          return turns;
        }
      }
      take_turn();
    }
  }

  void walk_to(long long time) {
    while (present < at(time)) {
      jump_to(elapsed() + 1);
    }
  }

  void run_jobs() {
    for (Callback& job : std::exchange(jobs, {})) {
      job();
    }
  }

  static long long elapsed() { return (present - at(0)) / 1ms; }
  Callback note_time() {
    return [this] { log.push_back(elapsed()); };
  }
  Callback note(long long number) {
    return [this, number] { log.push_back(number); };
  }

  Numbers log;
  Texts errors;
  int wakes = 0;
  std::vector<Callback> jobs;
  const Executor later = [this](Callback job) { jobs.push_back(std::move(job)); };
  const std::shared_ptr<detail::RemoteQueue> queue;
  const RemoteTimers timers;

 private:
  std::shared_ptr<detail::RemoteQueue> open(std::size_t max_timers, detail::State::Bits first) {
    present = at(0);
    const auto record = [this](const std::exception_ptr& error) {
      try {
        std::rethrow_exception(error);
      } catch (const std::exception& exception) {
        errors.emplace_back(exception.what());
      }
    };
    return std::make_shared<detail::RemoteQueue>(
        detail::TableOptions{[] { return present; }, 1ms, max_timers, record, first},
        [this] { ++wakes; });
  }
};

}  // namespace tickwheel::test
