// Stops from other threads, on a bare wheel and under a host of the user's own. ThreadSanitizer
// runs these too.
#include <tickwheel/coro.hpp>
#include <tickwheel/tickwheel.hpp>

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "coro/task.hpp"

namespace tickwheel::test {
namespace {

using namespace std::chrono_literals;

struct StopFromAnotherThread : testing::Test {
  static constexpr int rounds = 100;

  Task sleep(std::stop_token stop) {
    const Wake wake = co_await sleep_for(*wheel, 1h, stop);
    note(wake == Wake::stopped);
  }

  Task follow_interval(std::stop_token stop) {
    Interval interval{*wheel, 1h};
    const Wake wake = co_await interval.next(stop);
    note(wake == Wake::stopped);
  }

  Task back_off(std::stop_token stop) {
    RetryLoop retry{*wheel, {.backoff = {.first = 1h, .max_delay = 1h, .jitter = 0}}};
    const bool first = co_await retry.next();
    const bool second = co_await retry.next(stop);
    note(first && !second);
  }

  Task sleep_under_deadline(std::stop_token stop) {
    const Deadline deadline{*wheel, 30min, stop};
    const Wake wake = co_await sleep_for(*wheel, 1h, deadline.token());
    note(wake == Wake::stopped && !deadline.expired());
  }

  void note(bool was_stopped) {
    EXPECT_TRUE(was_stopped);
    EXPECT_EQ(std::this_thread::get_id(), wheel_thread);
    ++ended;
  }

  /// One of each kind, with a thread that stops them at some point while they start.
  std::jthread start_all() {
    ended = 0;
    tasks.clear();
    const std::stop_source source;
    tasks.push_back(sleep(source.get_token()));
    std::jthread stopper{[source]() mutable { source.request_stop(); }};
    tasks.push_back(follow_interval(source.get_token()));
    tasks.push_back(back_off(source.get_token()));
    tasks.push_back(sleep_under_deadline(source.get_token()));
    return stopper;
  }

  std::unique_ptr<Wheel> wheel = std::make_unique<Wheel>(WheelOptions{.clock = manual_time});
  std::thread::id wheel_thread = std::this_thread::get_id();
  std::vector<Task> tasks;
  std::size_t ended = 0;
};

TEST_F(StopFromAnotherThread, IsSeenByABareWheelAtItsNextAdvance) {
  for (int round = 0; round < rounds; ++round) {
    std::jthread stopper = start_all();
    wheel->advance_by(1ms);
    stopper.join();
    wheel->advance();
    ASSERT_EQ(ended, tasks.size());
    ASSERT_TRUE(wheel->empty());
  }
}

TEST_F(StopFromAnotherThread, WakesAHost) {
  std::atomic<bool> woken{false};
  const WheelHost host{*wheel, {.wake = [&] { woken.store(true); }}};
  for (int round = 0; round < rounds; ++round) {
    const std::jthread stopper = start_all();
    while (ended != tasks.size()) {
      while (!woken.exchange(false)) {
        std::this_thread::yield();
      }
      wheel->advance();
    }
  }
}

TEST_F(StopFromAnotherThread, NeverCallsAHookThatBelongsToTheWheelsThread) {
  wheel->on_wakeup_change([&] { EXPECT_EQ(std::this_thread::get_id(), wheel_thread); });
  for (int round = 0; round < rounds; ++round) {
    start_all().join();
    EXPECT_LE(wheel->next_wakeup(), wheel->now() + 1ms);
    wheel->advance();
    ASSERT_EQ(ended, tasks.size());
  }
}

TEST_F(StopFromAnotherThread, MayComeFromTheThreadThatHasJustHandedTheWheelOver) {
  std::optional<TimePoint> wakeup;
  wheel->on_wakeup_change([&] { wakeup = wheel->next_wakeup(); });
  for (int round = 0; round < rounds; ++round) {
    std::stop_source source;
    const Task task = sleep(source.get_token());
    const std::jthread host{[&] {
      wheel_thread = std::this_thread::get_id();
      while (wheel->next_wakeup()) {
        wheel->advance();
        std::this_thread::yield();
      }
    }};
    source.request_stop();
  }
  EXPECT_EQ(ended, std::size_t{rounds});
}

TEST_F(StopFromAnotherThread, MayRaceWithClear) {
  for (int round = 0; round < rounds; ++round) {
    const std::jthread stopper = start_all();
    wheel->clear();
    wheel->advance();
    ASSERT_EQ(ended, tasks.size());
  }
}

TEST_F(StopFromAnotherThread, MayRaceWithTheEndOfTheCoroutinesTheHostOrTheWheel) {
  for (int round = 0; round < rounds; ++round) {
    wheel = std::make_unique<Wheel>(WheelOptions{.clock = manual_time});
    auto wakes = std::make_unique<int>();
    auto host = std::make_unique<WheelHost>(*wheel, HostOptions{.wake = [&] { ++*wakes; }});
    const std::jthread stopper = start_all();
    if (round % 2 == 0) {
      tasks.clear();
      ASSERT_TRUE(wheel->empty());
    }
    host.reset();
    wakes.reset();
    wheel.reset();
  }
}

}  // namespace
}  // namespace tickwheel::test
