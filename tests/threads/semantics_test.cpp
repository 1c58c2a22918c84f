// What shared timers promise, step by step: one thread plays every part, on a clock that it sets.

#include <gtest/gtest.h>

#include <tickwheel/threads.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/allocation_probe.hpp"
#include "threads/remote_queue.hpp"

namespace tickwheel {
namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<long long>;
using Texts = std::vector<std::string>;

TimePoint present;

constexpr TimePoint at(long long milliseconds) {
  return TimePoint{std::chrono::milliseconds{milliseconds}};
}

/// A capture that calls `action` when it is destroyed.
std::shared_ptr<void> on_release(std::function<void()> action) {
  return {nullptr, [action = std::move(action)](void*) { action(); }};
}

class Shared : public testing::Test {
 protected:
  explicit Shared(std::size_t max_timers = 100'000, detail::State::Bits generation = 1)
      : queue{open(max_timers, generation)}, timers{queue->handle()} {}
  ~Shared() override { queue->shut_down(); }

  /// The host stalls until then, and takes one turn.
  void jump_to(long long time) {
    present = at(time);
    queue->collect();
    queue->wheel().advance_to(present);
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

TEST_F(Shared, DelayCountsFromTheCallHoweverLongItIsQueued) {
  timers.schedule_after(100ms, note_time());
  jump_to(50);
  walk_to(200);
  EXPECT_EQ(log, Numbers{100});
}

TEST_F(Shared, CancelAnswersAndReleasesWithoutTheHost) {
  const auto capture = std::make_shared<int>();
  const TimerId id = timers.schedule_after(1h, [capture] {});
  EXPECT_EQ(timers.cancel(id), Cancel::prevented);
  EXPECT_EQ(capture.use_count(), 1);
  EXPECT_EQ(timers.cancel(id), Cancel::gone);
  EXPECT_EQ(timers.cancel(TimerId{}), Cancel::gone);
  EXPECT_FALSE(timers.reschedule_after(id, 1ms));
  EXPECT_FALSE(timers.reschedule_after(TimerId::from_integer(UINT64_MAX), 1ms));
}

TEST_F(Shared, CallbackCancelsOrMovesAnotherOfItsTick) {
  TimerId cancelled;
  TimerId moved;
  timers.schedule_at(at(10), [&] {
    EXPECT_EQ(timers.cancel_and_wait(cancelled), Cancel::prevented);
    EXPECT_TRUE(timers.reschedule_at(moved, at(20)));
  });
  cancelled = timers.schedule_at(at(10), note(-1));
  moved = timers.schedule_at(at(10), note_time());
  walk_to(30);
  EXPECT_EQ(log, Numbers{20});
}

TEST_F(Shared, InsideItsCallbackAOneShotIsRunningAndKeepsItsCaptures) {
  TimerId id;
  id = timers.schedule_at(at(1), [&, capture = on_release([this] { log.push_back(2); })] {
    EXPECT_FALSE(timers.reschedule_after(id, 1ms));
    EXPECT_EQ(timers.cancel_and_wait(id), Cancel::running);
    log.push_back(1);
  });
  walk_to(5);
  EXPECT_EQ(log, (Numbers{1, 2}));
  EXPECT_EQ(timers.cancel(id), Cancel::gone);
}

TEST_F(Shared, PeriodicTimerMovesAndThenStopsItself) {
  TimerId id;
  id = timers.schedule_every(10ms, [&] {
    log.push_back(elapsed());
    if (log.size() == 1) {
      EXPECT_TRUE(timers.reschedule_after(id, 3ms));
    } else if (log.size() == 3) {
      EXPECT_EQ(timers.cancel(id), Cancel::running);
      EXPECT_FALSE(timers.reschedule_after(id, 3ms));
    }
  });
  walk_to(100);
  EXPECT_EQ(log, (Numbers{10, 13, 23}));
}

TEST_F(Shared, DestructorsOfCapturesMayCallBackIn) {
  TimerId ran;
  ran = timers.schedule_at(at(1), [capture = on_release([&] {
                                     EXPECT_FALSE(timers.reschedule_after(ran, 1ms));
                                     EXPECT_EQ(timers.cancel_and_wait(ran), Cancel::running);
                                     timers.schedule_at(at(5), note_time());
                                   })] {});
  timers.cancel(timers.schedule_at(
      at(1), [capture = on_release([&] { timers.schedule_at(at(3), note_time()); })] {}));
  walk_to(10);
  EXPECT_EQ(log, (Numbers{3, 5}));
}

TEST_F(Shared, SaturatedDeadlineStaysScheduled) {
  const TimerId id = timers.schedule_after(std::chrono::hours::max(), note(1));
  timers.schedule_every(Duration::max(), note(2), {.first = Duration::min()});
  jump_to(1LL << 40);
  EXPECT_EQ(log, Numbers{2});
  EXPECT_EQ(timers.cancel(id), Cancel::prevented);
}

TEST_F(Shared, RefusesBadInput) {
  EXPECT_THROW(timers.schedule_after(1ms, nullptr), std::invalid_argument);
  EXPECT_THROW(timers.schedule_every(999us, [] {}), std::invalid_argument);
  EXPECT_THROW(timers.schedule_every(1ms, [] {}, {.missed = Missed{7}}), std::invalid_argument);
}

TEST_F(Shared, ExceptionGoesToTheHandlerAndAllGoesOn) {
  timers.schedule_every(10ms, [] { throw std::runtime_error("oops"); });
  timers.schedule_at(at(10), note_time());
  walk_to(20);
  EXPECT_EQ(errors, (Texts{"oops", "oops"}));
  EXPECT_EQ(log, Numbers{10});
}

// The model keeps each timer's deadline and turn. Cancels leave queued cells to be used again,
// which is what could upset the order.
TEST_F(Shared, RandomProgramRunsOnTimeAndInOrder) {
  struct Expected {
    TimerId id;
    long long deadline;
    bool moved;
  };
  std::mt19937 random{4};  // NOLINT(bugprone-random-generator-seed): to be repeatable
  std::map<long long, Expected> live;
  for (long long number = 0; number != 30'000; ++number) {
    const long long deadline = elapsed() + 1 + static_cast<long long>(random() % 4);
    live[number] = {timers.schedule_at(at(deadline), note(number)), deadline, false};
    const auto some = live.lower_bound(number - static_cast<long long>(random() % 30));
    if (const auto choice = random() % 40; choice < 15) {
      ASSERT_EQ(timers.cancel(some->second.id), Cancel::prevented);
      live.erase(some);
    } else if (choice < 20) {
      ASSERT_TRUE(timers.reschedule_at(some->second.id, at(deadline)));
      some->second = {some->second.id, deadline, true};
    } else if (choice == 20) {
      jump_to(elapsed() + 1);
      Numbers unmoved;
      for (const long long ran : std::exchange(log, {})) {
        ASSERT_EQ(live.at(ran).deadline, elapsed());
        if (!live.extract(ran).mapped().moved) {
          unmoved.push_back(ran);
        }
      }
      ASSERT_TRUE(std::is_sorted(unmoved.begin(), unmoved.end()));
      ASSERT_EQ(queue->wheel().size(), live.size());
    }
  }
}

// Missed runs

class SharedMissed : public Shared {
 protected:
  Numbers after_stall(Missed missed) {
    timers.schedule_every(10ms, note_time(), {.missed = missed});
    jump_to(55);
    walk_to(75);
    return log;
  }

  /// The first job waits in the executor from 10 until 35; the others do not wait.
  Numbers after_slow_executor(Missed missed) {
    timers.schedule_every(10ms, note_time(), {.missed = missed}, later);
    walk_to(35);
    EXPECT_EQ(jobs.size(), 1U);
    for (; elapsed() < 56; walk_to(elapsed() + 1)) {
      run_jobs();
    }
    return log;
  }
};

TEST_F(SharedMissed, Skip) { EXPECT_EQ(after_stall(Missed::skip), (Numbers{55, 60, 70})); }
TEST_F(SharedMissed, Delay) { EXPECT_EQ(after_stall(Missed::delay), (Numbers{55, 65, 75})); }
TEST_F(SharedMissed, Burst) {
  EXPECT_EQ(after_stall(Missed::burst), (Numbers{55, 55, 55, 55, 55, 60, 70}));
}
TEST_F(SharedMissed, SkipOnAnExecutor) {
  EXPECT_EQ(after_slow_executor(Missed::skip), (Numbers{35, 40, 50}));
}
TEST_F(SharedMissed, DelayOnAnExecutor) {
  EXPECT_EQ(after_slow_executor(Missed::delay), (Numbers{35, 45, 55}));
}
TEST_F(SharedMissed, BurstOnAnExecutor) {
  EXPECT_EQ(after_slow_executor(Missed::burst), (Numbers{35, 36, 37, 40, 50}));
}

TEST_F(Shared, PeriodDoesNotDriftWithTheWorkOrTheTicks) {
  timers.schedule_every(2500us, [&] {
    log.push_back(elapsed());
    present += 1ms;
  });
  walk_to(2500);
  ASSERT_EQ(log.size(), 1000U);
  EXPECT_EQ(log.back(), 2500);
}

TEST_F(Shared, PeriodOfOneTickMissesNoRunForBeingALittleLate) {
  timers.schedule_every(1ms, note_time(), {.first = 20us});
  for (long long tick = 1; tick != 5; ++tick) {
    present = at(tick) + 100us;
    queue->collect();
    queue->wheel().advance_to(present);
  }
  EXPECT_EQ(log, (Numbers{1, 2, 3, 4}));
}

// Executors

TEST_F(Shared, CancelPreventsAJobThatIsQueued) {
  const auto capture = std::make_shared<int>();
  const TimerId id = timers.schedule_at(at(1), [this, capture] { log.push_back(-1); }, later);
  jump_to(1);
  EXPECT_EQ(timers.cancel_and_wait(id), Cancel::prevented);
  EXPECT_EQ(capture.use_count(), 1);

  timers.schedule_at(at(2), note(2), later);  // in the same cell
  jump_to(2);
  jobs.at(0)();
  EXPECT_EQ(log, Numbers{});
  jobs.at(1)();
  jobs.at(1)();
  EXPECT_EQ(log, Numbers{2});
}

TEST_F(Shared, RescheduleTakesAQueuedJobBack) {
  const TimerId id = timers.schedule_at(at(1), note_time(), later);
  jump_to(1);
  EXPECT_TRUE(timers.reschedule_at(id, at(5)));
  run_jobs();
  walk_to(5);
  EXPECT_TRUE(timers.reschedule_at(id, at(9)));
  walk_to(9);
  jobs.at(0) = nullptr;  // dropping the outdated job loses nothing
  jobs.at(1)();
  EXPECT_EQ(log, Numbers{9});
  EXPECT_EQ(errors, Texts{});
}

TEST_F(Shared, ExecutorMayCallTheJobAtOnce) {
  TimerId id;
  const auto stop = [&] { log.push_back(timers.cancel_and_wait(id) == Cancel::running ? 1 : 0); };
  id = timers.schedule_every(1ms, stop, {}, [](Callback job) { job(); });
  walk_to(5);
  EXPECT_EQ(log, Numbers{1});
}

TEST_F(Shared, EachRefusedRunIsReportedOnce) {
  const Executor full = [](Callback) { throw std::length_error("full"); };
  const TimerId refused = timers.schedule_at(at(1), note(-1), full);
  const TimerId dropped = timers.schedule_at(at(2), note(-1), [](Callback) {});
  const TimerId dropped_later = timers.schedule_at(at(3), note(-1), later);
  walk_to(3);
  jobs.clear();
  ASSERT_EQ(errors.size(), 3U);
  EXPECT_EQ(errors[0], "full");
  EXPECT_NE(errors[1].find("without calling"), std::string::npos);
  EXPECT_EQ(errors[2], errors[1]);
  for (const TimerId id : {refused, dropped, dropped_later}) {
    EXPECT_EQ(timers.cancel_and_wait(id), Cancel::gone);
  }
  EXPECT_EQ(log, Numbers{});
}

TEST_F(Shared, PeriodicTimerSurvivesADroppedRun) {
  timers.schedule_every(10ms, note_time(), {}, later);
  walk_to(10);
  jobs.clear();
  walk_to(20);
  run_jobs();
  EXPECT_EQ(errors.size(), 1U);
  EXPECT_EQ(log, Numbers{20});
}

// Waking

TEST_F(Shared, SleeperIsWokenOnlyForAnEarlierDeadline) {
  const TimerId id = timers.schedule_at(at(100), [] {});
  EXPECT_EQ(queue->prepare_to_sleep(present), at(100));
  wakes = 0;
  timers.cancel(timers.schedule_at(at(100), [] {}));
  const TimerId other = timers.schedule_at(at(200), [] {});
  timers.reschedule_at(id, at(300));
  EXPECT_EQ(wakes, 0);
  timers.reschedule_at(other, at(60));
  timers.schedule_at(at(70), [] {});
  EXPECT_EQ(wakes, 1);
  EXPECT_EQ(queue->prepare_to_sleep(present), at(60));
}

TEST_F(Shared, TimeoutsThatAreCancelledDoNotWakeAnIdleHostEachTime) {
  for (int request = 0; request != 100; ++request) {
    timers.cancel(timers.schedule_after(30s, [] {}));
    EXPECT_EQ(queue->prepare_to_sleep(present), at(30'000));
    present += 1ms;
  }
  EXPECT_EQ(wakes, 1);
  jump_to(30'000);
  EXPECT_EQ(queue->prepare_to_sleep(present), TimePoint::max());
}

TEST_F(Shared, LoneTimerWakesItsHostTwiceAtMost) {
  timers.schedule_after(60'000'300us, note_time());
  int sleeps = 0;
  for (; log.empty(); ++sleeps) {
    present = queue->prepare_to_sleep(present);
    queue->wheel().advance_to(present);
  }
  EXPECT_EQ(log, Numbers{60'001});
  EXPECT_LE(sleeps, 2);
}

TEST_F(Shared, MovingAHandleMovesItsHoldOnTheHost) {
  const auto other = std::make_shared<detail::RemoteQueue>(
      detail::TableOptions{.resolution = 1ms, .max_timers = 1}, [] {});
  RemoteTimers first = other->handle();
  {
    const RemoteTimers second = std::move(first);
    EXPECT_TRUE(other->has_work());
  }
  EXPECT_FALSE(other->has_work());
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move): it has no empty state
  EXPECT_EQ(first.cancel(first.schedule_after(1h, [] {})), Cancel::prevented);
}

// Memory and limits

TEST_F(Shared, TenMillionCancelledTimersTakeNoMemoryThoughTheHostNeverRuns) {
  timers.cancel(timers.schedule_after(1h, [] {}));
  const std::size_t before = test::allocations();
  for (int pair = 0; pair != 10'000'000; ++pair) {
    timers.cancel(timers.schedule_after(1h, [] {}));
  }
  EXPECT_EQ(test::allocations(), before);
}

TEST_F(Shared, RunningOutOfMemoryLosesNothing) {
  {
    const test::OutOfMemory none;
    EXPECT_THROW(timers.schedule_at(at(1), note(-1)), std::bad_alloc);
  }
  timers.schedule_at(at(1), note(1));
  timers.schedule_at(at(1), note(2));
  {
    const test::OutOfMemory none{1};
    EXPECT_THROW(queue->collect(), std::bad_alloc);
  }
  jump_to(1);
  EXPECT_EQ(log, (Numbers{1, 2}));
}

class SharedLimit : public Shared {
 protected:
  SharedLimit() : Shared{100} {}
};

TEST_F(SharedLimit, IsExactAndACancelMakesRoomAtOnce) {
  TimerId last;
  for (int number = 0; number != 100; ++number) {
    last = timers.schedule_at(at(1), note(number));
  }
  EXPECT_THROW(timers.schedule_at(at(1), note(-1)), std::length_error);
  timers.cancel(last);
  timers.schedule_at(at(1), note(99));
  jump_to(1);
  EXPECT_EQ(log.size(), 100U);
}

class SharedGenerations : public Shared {
 protected:
  SharedGenerations() : Shared{1, detail::State::last_generation - 2} {}
};

TEST_F(SharedGenerations, RunOutWithoutAnIdComingBackOrTheLimitShrinking) {
  std::vector<TimerId> stale{TimerId{}};
  for (int number = 0; number != 300; ++number) {
    const TimerId id = timers.schedule_after(1ms, note(number));
    EXPECT_THROW(timers.schedule_after(1ms, [] {}), std::length_error);
    for (const TimerId old : stale) {
      ASSERT_EQ(timers.cancel(old), Cancel::gone);
    }
    stale.push_back(id);
    if (number % 2 == 0) {
      ASSERT_EQ(timers.cancel(id), Cancel::prevented);
    }
    walk_to(elapsed() + 1);
  }
  EXPECT_EQ(log.size(), 150U);
}

TEST_F(Shared, ShutdownReleasesAllAndRefusesMore) {
  const auto capture = std::make_shared<int>();
  const TimerId waiting = timers.schedule_after(1h, [capture] {});
  timers.schedule_at(at(1), [this, capture] { log.push_back(-1); }, later);
  jump_to(1);
  queue->shut_down();
  EXPECT_EQ(capture.use_count(), 1);
  EXPECT_THROW(timers.schedule_after(1ms, [] {}), std::runtime_error);
  EXPECT_FALSE(timers.reschedule_after(waiting, 1ms));
  EXPECT_EQ(timers.cancel_and_wait(waiting), Cancel::gone);
  run_jobs();
  EXPECT_EQ(log, Numbers{});
  EXPECT_EQ(errors, Texts{});
}

}  // namespace
}  // namespace tickwheel
