// What every scheme must do. Delays of up to 63 ticks are exact in `linux` too.

#include <gtest/gtest.h>

#include <tickwheel/schemes.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "schemes/manager_driver.hpp"
#include "support/allocation_probe.hpp"

namespace tickwheel {

// GoogleTest finds this by the parameter's namespace.
static void PrintTo(const SchemeInfo& scheme, std::ostream* out) { *out << scheme.name; }

namespace test {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint at(Duration time) { return TimePoint{time}; }

class EveryScheme : public testing::TestWithParam<SchemeInfo> {
 protected:
  static std::unique_ptr<TimerManager> make(const ManagerOptions& options) {
    return make_timer_manager(GetParam().name, options);
  }

  void use_clock() {
    const auto read = [](void* time) { return *static_cast<TimePoint*>(time); };
    timers = make({.clock = {read, &reading}});
  }

  /// Appends `name@milliseconds` to the log.
  Callback note(char name) {
    return [this, name] {
      log += log.empty() ? "" : " ";
      log += name + ('@' + std::to_string(timers->now().time_since_epoch() / 1ms));
    };
  }

  TimePoint reading;
  std::string log;
  std::unique_ptr<TimerManager> timers = make({.clock = manual_time});
};

TEST_P(EveryScheme, AgreesWithTheModel) {
#ifdef __OPTIMIZE__
  constexpr std::uint32_t seeds = 400;
#else
  constexpr std::uint32_t seeds = 80;
#endif
  // --gtest_shuffle --gtest_repeat=N tries other seeds.
  const int shuffle = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  const std::uint32_t first = static_cast<std::uint32_t>(shuffle) * seeds;
  std::uint64_t run = 0;
  for (std::uint32_t seed = first; seed < first + seeds; ++seed) {
    const ManagerOutcome outcome = drive_manager(GetParam(), seed);
    ASSERT_EQ(outcome.mismatch, "") << "seed " << seed;
    run += outcome.run;
  }
  EXPECT_GT(run, 30 * seeds) << "agreement means little if few timers run";
}

TEST_P(EveryScheme, RunsTimersAtTheirTicksInTheOrderScheduled) {
  timers->schedule_after(50ms, note('a'));
  timers->advance_by(900us);
  timers->schedule_after(1ms, note('b'));
  timers->schedule_after(-46ms, note('c'));
  timers->advance_to(at(49ms));
  timers->schedule_at(at(49'100us), note('d'));
  EXPECT_EQ(timers->advance_to(at(50ms) - 1ns), 0U);
  EXPECT_EQ(timers->advance_by(1ns), 2U);
  EXPECT_EQ(log, "c@1 b@2 a@50 d@50");
  EXPECT_EQ(timers->next_wakeup(), std::nullopt);
}

TEST_P(EveryScheme, CancelsAndMovesTimersThatAreDueInTheSameTick) {
  TimerId cancelled;
  TimerId moved;
  timers->schedule_after(10ms, [&] {
    EXPECT_TRUE(timers->cancel(cancelled));
    EXPECT_TRUE(timers->reschedule_after(moved, 5ms));
  });
  cancelled = timers->schedule_after(10ms, note('a'));
  moved = timers->schedule_after(10ms, note('b'));
  timers->advance_by(1s);
  EXPECT_EQ(log, "b@15");

  timers->schedule_after(1ms, note('c'));
  for (const TimerId stale : {cancelled, moved, TimerId{}}) {
    EXPECT_FALSE(timers->cancel(stale) || timers->reschedule_after(stale, 1ms) ||
                 timers->deadline(stale));
  }
  EXPECT_EQ(timers->size(), 1U);
}

TEST_P(EveryScheme, KeepsPeriodsAndFollowsEachPolicyForMissedRuns) {
  timers->schedule_every(2500us, note('p'));
  timers->advance_by(10ms);
  EXPECT_EQ(log, "p@3 p@5 p@8 p@10");

  use_clock();
  const TimerId skip = timers->schedule_every(10ms, [] {}, {.missed = Missed::skip});
  const TimerId delay = timers->schedule_every(10ms, [] {}, {.missed = Missed::delay});
  const TimerId burst = timers->schedule_every(10ms, [] {}, {.missed = Missed::burst});
  reading = at(55ms);
  EXPECT_EQ(timers->advance(), 1U + 1U + 5U);
  EXPECT_EQ(timers->deadline(skip), at(60ms));
  EXPECT_EQ(timers->deadline(delay), at(65ms));
  EXPECT_EQ(timers->deadline(burst), at(60ms));
}

TEST_P(EveryScheme, ResumesInOrderAfterABudgetAndAnException) {
  timers->schedule_after(5ms, note('a'));
  timers->schedule_after(5ms, [] { throw std::runtime_error{"thrown"}; });
  timers->schedule_after(5ms, note('b'));
  timers->schedule_after(9ms, note('c'));
  EXPECT_EQ(timers->advance_by(20ms, 1), 1U);
  EXPECT_EQ(timers->next_wakeup(), at(5ms));
  EXPECT_THROW(timers->advance(), std::runtime_error);
  EXPECT_EQ(timers->advance(), 2U);
  EXPECT_EQ(log, "a@5 b@5 c@9");
  EXPECT_EQ(timers->now(), at(20ms));
}

TEST_P(EveryScheme, CountsADelayFromTheClockHoweverLongAgoItWasAdvanced) {
  use_clock();
  reading = at(5h + 3ms);
  timers->schedule_after(10ms, note('a'));
  timers->schedule_every(20ms, note('p'));
  for (int tick = 0; tick < 20; ++tick) {
    reading += 1ms;
    timers->advance();
  }
  reading += 5h;
  for (int tick = 0; tick <= 20; ++tick, reading += 1ms) {
    timers->advance();
  }
  EXPECT_EQ(log, "a@18000013 p@18000023 p@36000023 p@36000043");
}

// 6 * 10^15 ticks: a scheme that walks them, or even its own turns, does not finish.
TEST_P(EveryScheme, TakesNoIdOfAnotherManager) {
  const auto other = make({.clock = manual_time});
  const TimerId foreign = other->schedule_after(1ms, [] {});
  timers->schedule_after(1ms, [] {});
  EXPECT_FALSE(timers->cancel(foreign));
}

TEST_P(EveryScheme, CrossesCenturiesAtOnce) {
  timers = make({.resolution = 1us, .clock = manual_time});
  const Duration far = GetParam().name == "basic-wheel" ? Duration{60ms} : std::chrono::years{100};
  timers->schedule_after(far, [] {});
  EXPECT_EQ(timers->advance_by(far - 1us), 0U);
  EXPECT_EQ(timers->advance_by(std::chrono::years{100}), 1U);
  timers->schedule_after(10us, [] {});
  EXPECT_EQ(timers->advance_by(9us), 0U);
  EXPECT_EQ(timers->advance_by(1us), 1U);
}

TEST_P(EveryScheme, WakesItsHostOnlyAFewTimesForALoneTimer) {
  timers->schedule_after(59'999ms, [] {});
  int wakeups = 0;
  for (; !timers->empty() && wakeups < 10; ++wakeups) {
    timers->advance_to(timers->next_wakeup().value());
  }
  EXPECT_LE(wakeups, GetParam().name == "hierarchical" ? 3
                     : GetParam().name == "tickwheel"  ? 2
                                                       : 1);
}

TEST_P(EveryScheme, RefusesMisuseAndChangesNothing) {
  EXPECT_THROW(make({.resolution = 0ms}), std::invalid_argument);
  timers = make({.clock = manual_time, .max_timers = 1});
  EXPECT_THROW(timers->schedule_after(1ms, nullptr), std::invalid_argument);
  EXPECT_THROW(timers->schedule_every(999us, [] {}), std::invalid_argument);
  EXPECT_THROW(timers->schedule_every(1ms, [] {}, {.missed = Missed{3}}), std::invalid_argument);
  timers->schedule_after(1ms, [&] { EXPECT_THROW(timers->advance(), std::logic_error); });
  EXPECT_THROW(timers->schedule_after(1ms, [] {}), std::length_error);
  EXPECT_EQ(timers->advance_by(1s), 1U);
  use_clock();
  EXPECT_THROW(timers->advance_by(1ms), std::logic_error);
}

TEST_P(EveryScheme, TraversesInDeadlineOrderIfItSaysSo) {
  const TimerId last = timers->schedule_after(9ms, [] {});
  const TimerId second = timers->schedule_after(1900us, [] {});
  const TimerId first = timers->schedule_after(1100us, [] {});
  if (GetParam().ordered) {
    EXPECT_TRUE(timers->in_deadline_order() == (std::vector{first, second, last}));
    EXPECT_TRUE(timers->in_deadline_order(1) == std::vector{first});
  } else {
    EXPECT_THROW(static_cast<void>(timers->in_deadline_order()), std::logic_error);
  }
}

TEST_P(EveryScheme, ReleasesCapturesAndRunsNothingWhenDestroyed) {
  const auto token = std::make_shared<int>();
  const auto schedule_another = [&, manager = timers.get()](void*) {
    manager->schedule_after(1ms, [token] { ++*token; });
  };
  timers->schedule_every(1ms, [token] { ++*token; });
  timers->schedule_after(1ms, [last_words = std::shared_ptr<void>{nullptr, schedule_another}] {});
  timers.reset();
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(*token, 0);
}

TEST_P(EveryScheme, LosesNothingWhenMemoryRunsOut) {
  constexpr std::size_t count = 600;
  std::vector<TimerId> ids;
  ids.reserve(count);
  std::size_t failures = 0;
  for (std::size_t allowed = 0; ids.size() < count;) {
    try {
      const OutOfMemory scarce{allowed};
      ids.push_back(timers->schedule_every(60ms, [] {}, {.first = 1ms * (ids.size() % 60 + 1)}));
      allowed = 0;
    } catch (const std::bad_alloc&) {
      ++failures;
      ++allowed;
    }
    ASSERT_EQ(timers->size(), ids.size());
  }
  std::size_t ran = 0;
  {
    const OutOfMemory none;
    ran = timers->advance_by(120ms);
    std::erase_if(ids, [&](TimerId id) { return timers->cancel(id); });
  }
  EXPECT_GT(failures, 0U);
  EXPECT_EQ(ran, 2 * count);
  EXPECT_TRUE(ids.empty());
}

TEST_P(EveryScheme, NeedsNoMoreMemoryHoweverManyTimersAreCancelledOrMoved) {
  const TimerId kept = timers->schedule_after(1s, [] {});
  const auto churn = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      timers->cancel(timers->schedule_after(1min, [] {}));
      timers->reschedule_after(kept, 1s + 1ms * (round % 100));
    }
  };
  churn(1000);
  const std::size_t before = allocations();
  churn(20'000);
  EXPECT_EQ(allocations(), before);
}

INSTANTIATE_TEST_SUITE_P(Schemes, EveryScheme,
                         testing::ValuesIn(schemes().begin(), schemes().end()));

}  // namespace
}  // namespace test
}  // namespace tickwheel
