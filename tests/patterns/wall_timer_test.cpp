#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <vector>

#include <tickwheel/patterns/wall_timer.hpp>

#include "core/rig.hpp"

namespace tickwheel::test {
namespace {

constexpr std::chrono::sys_seconds wall_start =
    std::chrono::sys_days{std::chrono::year{2025} / 6 / 1};

/// A wheel in manual time, with a wall clock that steps behind its back.
struct WallClock : ManualRig {
  WallClock() {
    set_wall_clock(wheel, [this] {
      ++readings;
      return wall_start + wheel.now().time_since_epoch() + stepped;
    });
  }

  Duration stepped{};
  int readings = 0;
};

TEST_F(WallClock, ATimerRunsOnceAtItsTimeAndLeavesTheWheelEmpty) {
  WallTimer timer{wheel, wall_start + 90s, notes_time()};
  EXPECT_EQ(timer.deadline(), wall_start + 90s);
  wheel.advance_by(90s);
  EXPECT_EQ(times, Times{90s});
  EXPECT_TRUE(wheel.empty());
  EXPECT_FALSE(timer.scheduled() || timer.deadline() || timer.cancel());

  timer.start_at(wall_start + 1h);
  timer.start_at(wall_start);
  wheel.advance_by(2h);
  EXPECT_EQ(times, (Times{90s, 90s + 1ms}));
}

TEST_F(WallClock, CancellingOrDestroyingTheLastTimerEmptiesTheWheel) {
  WallTimer kept{wheel, wall_start + 1h, log.adds('k')};
  {
    const WallTimer destroyed{wheel, wall_start + 1h, log.adds('d')};
  }
  EXPECT_TRUE(kept.cancel());
  EXPECT_TRUE(wheel.empty());
  {
    const WallTimer destroyed{wheel, wall_start + 1h, log.adds('d')};
  }
  EXPECT_TRUE(wheel.empty());
}

TEST_F(WallClock, AStepBackPutsItOffEvenAtTheLastMoment) {
  const WallTimer timer{wheel, wall_start + 10500ms, notes_time()};
  wheel.advance_by(10499ms);
  stepped = -1ns;
  wheel.advance_by(1ms);
  stepped = -1min;
  wheel.advance_by(5min);
  EXPECT_EQ(times, Times{70500ms});
}

TEST_F(WallClock, AStepForwardIsNoticedWithinASecondAndKeepsTheOrder) {
  const WallTimer third{wheel, wall_start + 3h, log.adds('3')};
  const WallTimer first{wheel, wall_start + 1h, log.adds('1')};
  const WallTimer second{wheel, wall_start + 1h, log.adds('2')};
  const WallTimer ahead{wheel, wall_start + 5h + 1min, notes_time()};
  stepped = 5h;
  wheel.advance_by(1s + 1ms);
  EXPECT_EQ(log.take(), "123");
  wheel.advance_by(1h);
  EXPECT_EQ(times, Times{1min});
}

TEST_F(WallClock, AStepThatIsUndoneBetweenTwoLooksDelaysNothing) {
  const WallTimer before{wheel, wall_start + 1min, notes_time()};
  stepped = -1h;
  const WallTimer between{wheel, wall_start + 2min, notes_time()};
  stepped = 0h;
  wheel.advance_by(3min);
  EXPECT_EQ(times, (Times{1min, 2min}));
}

TEST_F(WallClock, AHundredThousandTimersShareOneLookASecond) {
  constexpr std::size_t count = 100'000;
  std::size_t runs = 0;
  std::deque<WallTimer> timers;
  while (timers.size() < count) {
    timers.emplace_back(wheel, wall_start + 24h, [&] { ++runs; });
  }
  readings = 0;
  EXPECT_EQ(wheel.advance_by(1min), 60U);
  EXPECT_EQ(readings, 60);
  EXPECT_EQ(wheel.size(), count + 1);

  stepped = 24h;
  wheel.advance_by(1s + 1ms);
  EXPECT_EQ(runs, count);
}

TEST_F(WallClock, ClearEndsTimersAndLaterOnesAreWatchedAgain) {
  WallTimer cleared{wheel, wall_start + 1h, log.adds('c')};
  WallTimer restarted{wheel, wall_start + 1h, log.adds('r')};
  wheel.clear();
  EXPECT_TRUE(wheel.empty());
  EXPECT_FALSE(cleared.scheduled());

  restarted.start_at(wall_start + 2h);
  stepped = 3h;
  wheel.advance_by(2s);
  EXPECT_EQ(log.take(), "r");
  EXPECT_TRUE(wheel.empty());
  EXPECT_FALSE(cleared.cancel());
}

TEST_F(WallClock, ACallbackMayDestroyOrRestartItsTimerOrThrow) {
  std::optional<WallTimer> once;
  once.emplace(wheel, wall_start + 1s, [&, name = std::make_unique<char>('o')] {
    once.reset();
    log.add(*name);
  });
  WallTimer again{wheel, wall_start + 2s, [&] {
                    again.start_at(wall_start + 1h);
                    throw std::runtime_error{"failed"};
                  }};
  EXPECT_THROW(wheel.advance_by(3s), std::runtime_error);
  EXPECT_EQ(log.take(), "o");
  stepped = 1h;
  EXPECT_THROW(wheel.advance_by(1s), std::runtime_error);
}

TEST_F(WallClock, ACaptureMayRestartTheTimerThatIsBeingDestroyed) {
  WallTimer* timer = nullptr;
  timer = new WallTimer{wheel, [held = OnRelease{[&] { timer->start_at(wall_start + 1h); }}] {}};
  delete timer;
  EXPECT_TRUE(wheel.empty());
}

TEST_F(WallClock, DatesBeyondTheRangeDoNotWrap) {
  using std::chrono::sys_days;
  using std::chrono::year;
  const WallTimer far{wheel, sys_days{year{2600} / 1 / 1}, log.adds('f')};
  const WallTimer never{wheel, std::chrono::sys_seconds::max(), log.adds('n')};
  const WallTimer past{wheel, sys_days{year{1500} / 1 / 1}, log.adds('p')};
  wheel.advance_by(2s);
  set_wall_time(wheel, sys_days{year{2500} / 1 / 1});
  wheel.advance_by(2s);
  EXPECT_EQ(log.take(), "p");
}

TEST_F(WallClock, EmptyCallablesAreRefused) {
  EXPECT_THROW((WallTimer{wheel, wall_start, nullptr}), std::invalid_argument);
  EXPECT_THROW(set_wall_clock(wheel, nullptr), std::invalid_argument);
  EXPECT_EQ(wall_time(wheel), wall_start);
  EXPECT_TRUE(wheel.empty());
}

TEST_F(WallClock, RandomStepsAndDriftMakeNoTimerEarlyOrLongOverdue) {
  std::mt19937 random{13};
  const auto up_to = [&](Duration most) {
    return Duration{std::uniform_int_distribution<Duration::rep>{0, most.count()}(random)};
  };
  int runs = 0;
  std::vector<WallTime> due(50);
  std::deque<WallTimer> timers;
  for (WallTime& time : due) {
    timers.emplace_back(wheel, [&] {
      EXPECT_GE(wall_time(wheel), time);
      ++runs;
    });
  }
  for (int round = 0; round < 2000; ++round) {
    const std::size_t chosen = random() % timers.size();
    timers[chosen].start_at(due[chosen] = wall_time(wheel) + up_to(1min));
    stepped += round % 7 == 0 ? up_to(2min) - 1min : up_to(2ms) - 1ms;
    const Duration wait = up_to(2s);
    wheel.advance_by(wait);
    for (const WallTimer& timer : timers) {
      if (wait > 1s + 2ms && timer.scheduled()) {
        ASSERT_GT(*timer.deadline(), wall_time(wheel) - 2ms) << "round " << round;
      }
    }
  }
  EXPECT_GT(runs, 500);
}

using WallDate = ManualRig;

TEST_F(WallDate, ManualTimeStartsAtTheChosenDateAndNeedsNoLooks) {
  wheel.advance_by(5s);
  set_wall_time(wheel, wall_start);
  const WallTimer timer{wheel, wall_start + 24h * 365, log.adds('t')};
  EXPECT_EQ(wheel.advance_by(24h * 365 - 1ms), 0U);
  EXPECT_EQ(wheel.advance_by(1ms), 1U);
  EXPECT_EQ(log.take(), "t");
  EXPECT_EQ(wall_time(wheel), wall_start + 24h * 365);
}

TEST_F(WallDate, WithoutAChoiceItStartsAtThePresent) {
  const auto before = std::chrono::system_clock::now();
  const WallTime start = wall_time(wheel);
  EXPECT_LT(std::chrono::abs(start - before), 1h);
  wheel.advance_by(48h);
  EXPECT_EQ(wall_time(wheel), start + 48h);
}

TEST_F(WallDate, ScheduledTimersFollowANewDateOrClock) {
  set_wall_time(wheel, wall_start);
  const WallTimer first{wheel, wall_start + 1h, log.adds('1')};
  const WallTimer second{wheel, wall_start + 2h, log.adds('2')};
  set_wall_time(wheel, wall_start + 1h);
  wheel.advance_by(1ms);
  EXPECT_EQ(log.take(), "1");

  WallTime shown = wall_start;
  set_wall_clock(wheel, [&] { return shown; });
  shown += 2h;
  wheel.advance_by(2s);
  EXPECT_EQ(log.take(), "2");
}

TEST(WallDrift, AClockThatGainsAtEveryTickStarvesNoTimer) {
  Wheel wheel{{.resolution = 1s, .clock = manual_time}};
  set_wall_clock(wheel, [&] { return wall_start + 2 * wheel.now().time_since_epoch(); });
  std::optional<WallTime> ran;
  const WallTimer timer{wheel, wall_start + 10s, [&] { ran = wall_time(wheel); }};
  wheel.advance_by(1min);
  ASSERT_TRUE(ran);
  EXPECT_GE(*ran, wall_start + 10s);
  EXPECT_LE(*ran, wall_start + 12s);
}

TEST(WallLifetime, ATimerMayOutliveItsWheelOrBeOwnedByIt) {
  auto wheel = std::make_unique<Wheel>();
  const WallTime later = wall_time(*wheel) + 1h;
  WallTimer outliving{*wheel, later, [] {}};
  wheel->schedule_after(1h, [owned = std::make_unique<WallTimer>(*wheel, later, [] {})] {});
  wheel.reset();
  EXPECT_FALSE(outliving.scheduled() || outliving.deadline() || outliving.cancel());
}

TEST(WallRealClock, ATimerRunsNoSoonerThanTheSystemClockSays) {
  Wheel wheel{{.resolution = 1us}};
  const auto time = std::chrono::system_clock::now() + 3ms;
  std::optional<WallTime> ran;
  const WallTimer timer{wheel, time, [&] { ran = std::chrono::system_clock::now(); }};
  while (!wheel.empty()) {
    wheel.advance();
  }
  ASSERT_TRUE(ran);
  EXPECT_GE(*ran, time);
}

}  // namespace
}  // namespace tickwheel::test
