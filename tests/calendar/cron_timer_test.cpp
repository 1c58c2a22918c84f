#include <algorithm>
#include <memory>
#include <random>
#include <set>
#include <vector>

#include <tickwheel/calendar.hpp>

#include "calendar/times.hpp"
#include "core/rig.hpp"

namespace tickwheel::test {
namespace {

/// A wheel on a fake clock, and a wall clock that steps behind its back. It starts at 12:30.
struct CronTimers : ClockRig {
  CronTimers() { follow_wall_clock(wheel); }

  void follow_wall_clock(Wheel& follower) {
    set_wall_clock(follower, [this] { return start + time.reading.time_since_epoch() + stepped; });
  }

  /// As a host that is always on time.
  void run_for(Duration length) {
    const TimePoint end = time.reading + length;
    while (time.reading < end) {
      time.reading = std::clamp(wheel.next_wakeup().value_or(end), time.reading, end);
      wheel.advance();
    }
  }

  auto notes_run() {
    return [this](sys_seconds occurrence) {
      EXPECT_GE(wall_time(wheel), occurrence);
      runs.push_back(occurrence);
    };
  }

  /// The times of day of the occurrences that have run since the last call.
  std::string take_runs() {
    std::string list;
    for (const sys_seconds run : std::exchange(runs, {})) {
      list += (list.empty() ? "" : " ") + shown(run).substr(11);
    }
    return list;
  }

  const sys_seconds start = utc("2025-06-01 12:30");
  const Cron hourly{"@hourly", "UTC"};
  const Cron each_second{"* * * * * *", "UTC"};
  Duration stepped{};
  std::vector<sys_seconds> runs;
};

TEST_F(CronTimers, AYearInManualTimeRunsAtEachLocalMidnight) {
  Wheel manual{{.clock = manual_time}};
  set_wall_time(manual, utc("2024-12-31 23:00"));
  const Cron midnight{"@daily", "Europe/Berlin"};
  const CronTimer timer{manual, midnight, [&](sys_seconds occurrence) {
                          EXPECT_EQ(wall_time(manual), occurrence);
                          EXPECT_EQ(midnight.local_time(occurrence).time_since_epoch() % 24h, 0s);
                        }};
  EXPECT_EQ(manual.advance_by(24h * 365), 365U);
  EXPECT_EQ(shown(timer.deadline()), "2026-01-01 23:00");
}

TEST_F(CronTimers, ItCanBeCancelledStartedAgainAndCleared) {
  CronTimer timer{wheel, {"*/10 * * * *", "UTC"}, log.adds('r')};
  run_for(10min);
  EXPECT_EQ(log.take(), "r");
  EXPECT_TRUE(timer.cancel());
  EXPECT_TRUE(wheel.empty());
  EXPECT_FALSE(timer.cancel() || timer.scheduled() || timer.deadline());
  run_for(25min);
  timer.start();
  EXPECT_EQ(shown(timer.deadline()), "2025-06-01 13:10");
  wheel.clear();
  set_wall_time(wheel, start - 24h);
  EXPECT_FALSE(timer.scheduled());
  EXPECT_TRUE(wheel.empty());
}

TEST_F(CronTimers, AfterAStepForwardOrAStallItRunsOnceNotAtAllOrForEach) {
  const std::pair<CatchUp, const char*> policies[] = {
      {CronOptions{}.catch_up, "15:00"}, {CatchUp::none, ""}, {CatchUp::all, "13:00 14:00 15:00"}};
  for (const auto& [catch_up, expected] : policies) {
    for (const bool stalls : {false, true}) {
      stepped = -time.reading.time_since_epoch();
      const CronTimer timer{wheel, hourly, notes_run(), {.catch_up = catch_up}};
      if (stalls) {
        time.reading += 3h;
      } else {
        stepped += 3h;
      }
      run_for(1s + 1ms);
      EXPECT_EQ(take_runs(), expected);
      run_for(30min);
      EXPECT_EQ(take_runs(), "16:00");
    }
  }
}

TEST_F(CronTimers, WithNoCatchingUpARunWithinItsGraceIsNotMissed) {
  const CronTimer usual{wheel, hourly, log.adds('u'), {.catch_up = CatchUp::none}};
  const CronTimer strict{wheel, hourly, log.adds('s'), {.catch_up = CatchUp::none, .grace = 0s}};
  advance_at(30min + 1ms);
  EXPECT_EQ(log.take(), "us");
  advance_at(3h + 30min + 5s);
  EXPECT_EQ(log.take(), "u");
  advance_at(4h + 30min + 6s);
  EXPECT_EQ(log.take(), "");
}

TEST_F(CronTimers, ACoarseTickMissesNothing) {
  Wheel coarse{{.resolution = 1s, .clock = time.clock()}};
  stepped = -1ms;  // each occurrence is due just after a tick
  follow_wall_clock(coarse);
  const CronTimer timer{coarse, each_second, notes_run()};
  for (int second = 1; second <= 4; ++second) {
    time.reading = at(second * 1s + 500us);
    coarse.advance();
  }
  EXPECT_EQ(take_runs(), "12:30 12:30:01 12:30:02 12:30:03");
}

TEST_F(CronTimers, DecadesOfMissedSecondsAreSkippedAtOnce) {
  const CronTimer timer{wheel, each_second, notes_run()};
  stepped = 24h * 365 * 50 + 500ms;
  run_for(1s);
  ASSERT_FALSE(runs.empty());
  EXPECT_EQ(runs.front(), start + 24h * 365 * 50 + 1s);
}

TEST_F(CronTimers, CatchingUpOnAllLetsTheHostAndOtherTimersGoFirst) {
  const CronTimer timer{wheel,
                        each_second,
                        [&](sys_seconds occurrence) {
                          runs.push_back(occurrence);
                          time.reading += 300us;
                        },
                        {.catch_up = CatchUp::all}};
  wheel.schedule_after(10s, log.adds('o'));
  advance_at(1h);
  EXPECT_EQ(runs.size(), 4U);
  EXPECT_EQ(log.take(), "o");
  run_for(1900ms);
  ASSERT_EQ(runs.size(), 3601U);
  EXPECT_EQ(runs.back(), start + 3601s);
}

TEST_F(CronTimers, ItDoesSoInManualTimeToo) {
  Wheel manual{{.clock = manual_time}};
  set_wall_time(manual, start);
  const CronTimer timer{manual, each_second, log.adds('r'), {.catch_up = CatchUp::all}};
  set_wall_time(manual, start + 24h * 365);
  manual.advance_by(2ms);
  EXPECT_EQ(log.take().size(), 2000U);
}

TEST_F(CronTimers, AShortStepBackIsWaitedOut) {
  const CronTimer timer{wheel, hourly, notes_run()};
  run_for(31min);
  stepped = -2h;
  run_for(2h + 58min);
  EXPECT_EQ(take_runs(), "13:00");
  run_for(1min);
  EXPECT_EQ(take_runs(), "14:00");
}

TEST_F(CronTimers, AfterALongStepBackItGoesOnButRunsNothingTwice) {
  const CronTimer timer{wheel, hourly, notes_run()};
  run_for(1h + 31min);
  stepped = -3h - 30min;
  run_for(4h + 30min);
  EXPECT_EQ(take_runs(), "13:00 14:00 11:00 12:00 15:00");
}

TEST_F(CronTimers, AClockThatWasYearsAheadDoesNotSilenceIt) {
  const CronTimer timer{wheel, {"*/5 * * * *", "UTC"}, notes_run()};
  run_for(41min);
  stepped = 24h * 3650;
  run_for(40min);
  runs.clear();
  stepped = 0h;
  run_for(40min);
  EXPECT_EQ(take_runs(), "13:55 14:00 14:05 14:10 14:15 14:20 14:25 14:30");
}

TEST_F(CronTimers, NightsAndSuspendsInItsPastDoNotMakeItLoseRunsAfterAStepBack) {
  for (const Duration suspend : {0h, 24h}) {
    Wheel manual{{.clock = manual_time}};
    set_wall_time(manual, start);
    int count = 0;
    const CronTimer timer{manual, {"0 9-18 * * *", "UTC"}, [&] { ++count; }};
    for (int day = 0; day < 7; ++day) {
      set_wall_time(manual, wall_time(manual) + suspend);
      manual.advance_by(24h);
    }
    const WallTime true_time = wall_time(manual);
    set_wall_time(manual, true_time + 5h);
    manual.advance_by(1h);  // it runs for 17:00 and 18:00
    count = 0;
    set_wall_time(manual, true_time + 1h);
    manual.advance_by(6h);
    EXPECT_EQ(count, 3) << "14:00, 15:00 and 16:00";
  }
}

TEST_F(CronTimers, UnderRandomStepsNothingRunsEarlyOrTwice) {
  std::mt19937 random{13};
  for (const CatchUp catch_up : {CatchUp::once, CatchUp::none, CatchUp::all}) {
    const CronTimer timer{wheel, {"* * * * *", "UTC"}, notes_run(), {.catch_up = catch_up}};
    for (int round = 0; round < 200; ++round) {
      const Duration most = round % 5 == 0 ? 5h : 2min;
      stepped += Duration{std::uniform_int_distribution{-most.count(), most.count()}(random)};
      run_for(1s * (random() % 100));
    }
    EXPECT_GT(runs.size(), 10U);
    EXPECT_EQ(std::set(runs.begin(), runs.end()).size(), runs.size());
    runs.clear();
  }
}

TEST_F(CronTimers, ACallbackMayDestroyOrCancelItInTheMidstOfCatchingUp) {
  const CronOptions all{.catch_up = CatchUp::all};
  std::unique_ptr<CronTimer> destroyed;
  destroyed = std::make_unique<CronTimer>(
      wheel, hourly,
      [&, name = std::make_unique<char>('d')] {
        destroyed.reset();
        log.add(*name);
      },
      all);
  CronTimer cancelled{wheel, hourly, [&] { log.add(cancelled.cancel() ? 'c' : '?'); }, all};
  const CronTimer clearing{wheel, hourly, [&] { log.add('w'), wheel.clear(); }, all};
  advance_at(5h);
  EXPECT_EQ(log.take(), "dcw");
  EXPECT_TRUE(wheel.empty());
}

TEST_F(CronTimers, ACallbackThatThrowsDoesNotEndTheSchedule) {
  const CronTimer timer{wheel, hourly, [] { throw std::runtime_error{"failed"}; }};
  EXPECT_THROW(advance_at(30min), std::runtime_error);
  EXPECT_EQ(shown(timer.deadline()), "2025-06-01 14:00");
}

TEST_F(CronTimers, ItMayOutliveItsWheel) {
  auto brief = std::make_unique<Wheel>();
  CronTimer timer{*brief, hourly, [] {}};
  brief.reset();
  EXPECT_FALSE(timer.scheduled() || timer.deadline() || timer.cancel());
}

TEST_F(CronTimers, BadArgumentsAreRefusedAndLeaveNothingScheduled) {
  const auto nothing = [] {};
  void (*null)(sys_seconds) = nullptr;
  EXPECT_THROW((CronTimer{wheel, hourly, nullptr}), std::invalid_argument);
  EXPECT_THROW((CronTimer{wheel, hourly, null}), std::invalid_argument);
  EXPECT_THROW((CronTimer{wheel, hourly, nothing, {.grace = -1s}}), std::invalid_argument);
  EXPECT_THROW((CronTimer{wheel, hourly, nothing, {.catch_up = CatchUp{3}}}),
               std::invalid_argument);
  EXPECT_THROW((CronTimer{wheel, {"* 2 * 3 sun#2", "America/New_York"}, nothing}),
               std::invalid_argument);
  EXPECT_TRUE(wheel.empty());
}

}  // namespace
}  // namespace tickwheel::test
