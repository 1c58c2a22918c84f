// The memory and the limits of shared timers.

#include <algorithm>
#include <new>
#include <random>
#include <stdexcept>
#include <vector>

#include "support/allocation_probe.hpp"
#include "threads/rig.hpp"

namespace tickwheel::test {
namespace {

TEST_F(Shared, AMillionCancelledTimersTakeNoMemoryThoughTheHostNeverRuns) {
  timers.cancel(timers.schedule_after(1h, [] {}));
  const std::size_t before = allocations();
  for (int pair = 0; pair != 1'000'000; ++pair) {
    timers.cancel(timers.schedule_after(1h, [] {}));
  }
  EXPECT_EQ(allocations(), before);
  EXPECT_EQ(queue->bytes_in_cells(), detail::CellStore::block_size * sizeof(detail::Cell));
}

TEST_F(Shared, RunningOutOfMemoryLosesNothing) {
  {
    const OutOfMemory none;
    EXPECT_THROW(timers.schedule_at(at(1), note(-1)), std::bad_alloc);
  }
  timers.schedule_at(at(1), note(1));
  timers.schedule_at(at(1), note(2));
  for (const std::size_t allowed : {1U, 1U}) {
    const OutOfMemory none{allowed};
    EXPECT_THROW(static_cast<void>(queue->begin_turn()), std::bad_alloc);
  }
  jump_to(1);
  EXPECT_EQ(log, (Numbers{1, 2}));
}

class SharedPeak : public Shared {
 protected:
  static constexpr std::size_t peak = 40'000;
  static constexpr std::size_t kept = detail::CellPool::kept_cells * sizeof(detail::Cell);

  std::vector<TimerId> schedule_peak(const Executor& executor = {}) {
    std::vector<TimerId> ids(peak);
    for (TimerId& id : ids) {
      id = timers.schedule_after(1h, [this] { ++runs; }, executor);
    }
    idle_for(1s);
    EXPECT_GE(queue->bytes_in_cells(), peak * sizeof(detail::Cell));
    return ids;
  }

  int idle_for(std::chrono::milliseconds time) { return idle_until(elapsed() + time.count()); }

  std::size_t runs = 0;
};

TEST_F(SharedPeak, GoesBackOnAnIdleHostAndStaleIdsReachNothing) {
  std::vector<TimerId> stale = schedule_peak();
  std::shuffle(stale.begin(), stale.end(), std::mt19937{2});
  // The last few are too few to fill an inbox, yet they hold a block each.
  for (std::size_t done = 0; done != peak; ++done) {
    timers.cancel(stale[done]);
    if (done == peak - 1000) {
      idle_for(1s);
    }
  }
  idle_for(1s);
  EXPECT_LE(queue->bytes_in_cells(), kept);
  EXPECT_EQ(idle_for(10s), 0);

  const auto reaches_nothing = [&](TimerId id) {
    return !timers.reschedule_after(id, 0ms) && timers.cancel_and_wait(id) == Cancel::gone;
  };
  EXPECT_TRUE(std::all_of(stale.begin(), stale.end(), reaches_nothing));
  schedule_peak();
  EXPECT_TRUE(std::all_of(stale.begin(), stale.end(), reaches_nothing));
  idle_for(2h);
  EXPECT_EQ(runs, peak);
  EXPECT_LE(queue->bytes_in_cells(), kept);
}

TEST_F(SharedPeak, GoesBackAfterTheJobsHaveRunAndOutdatedJobsDoNothing) {
  const TimerId cancelled = schedule_peak(later).back();
  idle_for(2h);
  timers.cancel(cancelled);
  Callback outdated = std::move(jobs.back());
  jobs.pop_back();
  run_jobs();
  idle_for(1s);
  EXPECT_LE(queue->bytes_in_cells(), kept);
  outdated();
  EXPECT_EQ(runs, peak - 1);
}

TEST_F(SharedPeak, SurvivorsHoldTheirBlocksOnlyUntilTheyAreReplaced) {
  std::vector<TimerId> survivors;
  std::size_t number = 0;
  for (const TimerId id : schedule_peak()) {
    if (number++ % 128 == 0) {
      survivors.push_back(id);
    } else {
      timers.cancel(id);
    }
  }
  idle_for(1s);
  EXPECT_EQ(queue->bytes_in_cells(), survivors.size() * 8192);
  for (const TimerId id : survivors) {
    EXPECT_EQ(timers.cancel(id), Cancel::prevented);
    timers.schedule_after(1h, [] {});
  }
  idle_for(1s);
  EXPECT_LE(queue->bytes_in_cells(), kept);
}

TEST_F(SharedPeak, GoesBackAtAShutdownThatAHandleOutlives) {
  schedule_peak();
  queue->shut_down();
  EXPECT_EQ(queue->bytes_in_cells(), 0U);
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

}  // namespace
}  // namespace tickwheel::test
