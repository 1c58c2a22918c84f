// What may happen to a timer before, during and after its run: guarantees 5, 6, 8 and 12 of
// docs/guarantees.md, and touch.
#include <array>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "core/rig.hpp"

namespace tickwheel::test {
namespace {

using Cancel = ManualRig;

TEST_F(Cancel, StopsATimerDueInTheSameTick) {
  TimerId second;
  Timer third{wheel, log.adds('C')};
  wheel.schedule_after(10ms, [&] {
    EXPECT_TRUE(wheel.cancel(second));
    EXPECT_TRUE(third.cancel());
  });
  second = wheel.schedule_after(10ms, log.adds('B'));
  third.start(10ms);
  wheel.schedule_after(10ms, log.adds('D'));
  EXPECT_EQ(wheel.advance_by(1s), 2U);
  EXPECT_EQ(log.take(), "D");
}

TEST_F(Cancel, IsTrueOnlyOnce) {
  const TimerId id = wheel.schedule_after(10ms, log.adds('A'));
  EXPECT_FALSE(wheel.cancel(TimerId{}));
  EXPECT_TRUE(wheel.cancel(id));
  EXPECT_FALSE(wheel.cancel(id));
  EXPECT_FALSE(wheel.reschedule_after(id, 5ms));
  EXPECT_EQ(wheel.advance_by(1s), 0U);
}

TEST_F(Cancel, ReleasesAnIdsCapturesAtOnceButNotATimers) {
  const auto shared = std::make_shared<int>();
  wheel.cancel(wheel.schedule_after(1h, [shared] {}));
  EXPECT_EQ(shared.use_count(), 1);
  {
    Timer timer{wheel, [shared] {}};
    timer.start(1h);
    timer.cancel();
    EXPECT_EQ(shared.use_count(), 2);
    timer.start(1h);
  }
  EXPECT_EQ(shared.use_count(), 1);
  EXPECT_TRUE(wheel.empty());
}

TEST_F(Cancel, AOneShotIsGoneInsideItsCallback) {
  TimerId id;
  id = wheel.schedule_after(1ms, [&] {
    EXPECT_EQ(wheel.deadline(id), std::nullopt);
    EXPECT_FALSE(wheel.reschedule_after(id, 1ms));
    EXPECT_FALSE(wheel.cancel(id));
  });
  Timer timer{wheel, [&] {
                EXPECT_TRUE(wheel.empty());
                EXPECT_FALSE(timer.scheduled());
                EXPECT_FALSE(timer.touch());
                EXPECT_FALSE(timer.cancel());
              }};
  timer.start(1ms);
  EXPECT_EQ(wheel.advance_by(1s), 2U);
}

TEST_F(Cancel, APeriodicTimerThatCancelsItselfKeepsItsCapturesUntilItReturns) {
  TimerId id;
  id = wheel.schedule_every(10ms, [&, capture = OnRelease{log.adds('~')}] {
    EXPECT_EQ(wheel.deadline(id), at(20ms));
    EXPECT_TRUE(wheel.cancel(id));
    wheel.schedule_after(1ms, log.adds('B'));
    log.add('A');
  });
  wheel.advance_by(1s);
  EXPECT_EQ(log.take(), "A~B");
}

TEST_F(Cancel, AStaleIdDoesNotReachTheNextTimer) {
  const TimerId stale = wheel.schedule_after(1ms, log.adds('A'));
  wheel.advance_by(1ms);
  EXPECT_NE(wheel.schedule_after(1ms, log.adds('B')), stale);
  EXPECT_EQ(wheel.deadline(stale), std::nullopt);
  EXPECT_FALSE(wheel.reschedule_after(stale, 1h));
  EXPECT_FALSE(wheel.cancel(stale));
  wheel.advance_by(1ms);
  EXPECT_EQ(log.take(), "AB");
}

TEST_F(Cancel, IdsStayStaleAfterTheirMemoryWasReturned) {
  constexpr std::size_t count = 60'000;
  std::vector<TimerId> stale;
  while (stale.size() < count) {
    stale.push_back(wheel.schedule_after(1h, [] {}));
  }
  const std::size_t peak = wheel.stats().bytes;
  wheel.clear();
  ASSERT_LT(wheel.stats().bytes, peak / 2);
  for (const TimerId id : stale) {
    ASSERT_FALSE(wheel.cancel(id));
    wheel.schedule_after(1h, [] {});
  }
  for (const TimerId id : stale) {
    ASSERT_FALSE(wheel.cancel(id));
  }
  EXPECT_EQ(wheel.size(), count);
}

using Touch = ManualRig;

TEST_F(Touch, PostponesUntilTheTrafficStops) {
  Timer idle{wheel, notes_time()};
  idle.start(30'000ms);
  while (wheel.now() < at(100'000ms)) {
    wheel.advance_by(10'000ms);
    EXPECT_TRUE(idle.touch());
  }
  wheel.advance_by(1h);
  EXPECT_EQ(times, Times{130'000ms});
}

TEST_F(Touch, NeverBringsACancelledTimerBack) {
  Timer idle{wheel, notes_time()};
  idle.start(100ms);
  for (int n = 0; n < 5; ++n) {
    wheel.advance_by(10ms);
    idle.touch();
  }
  EXPECT_TRUE(idle.cancel());
  EXPECT_FALSE(idle.touch());
  EXPECT_EQ(wheel.advance_by(1h), 0U);
}

TEST_F(Touch, OnlyMovesADeadlineLater) {
  Timer idle{wheel, notes_time()};
  idle.start(100ms);
  EXPECT_TRUE(idle.touch(at(50ms)));
  EXPECT_TRUE(idle.touch(at(20ms)));
  EXPECT_EQ(idle.deadline(), at(150ms));
  EXPECT_TRUE(idle.touch(TimePoint::max()));
  EXPECT_EQ(wheel.advance_to(TimePoint::max()), 0U);
  EXPECT_EQ(idle.deadline(), TimePoint::max());
}

TEST_F(Touch, UsesTheLastDelayOrPeriodAndIgnoresAFixedDeadline) {
  Timer timer{wheel, notes_time()};
  timer.start(100ms);
  timer.start_at(at(5ms));
  EXPECT_FALSE(timer.touch(at(1h)));
  EXPECT_EQ(timer.deadline(), at(5ms));
  timer.start_every(10ms, {.first = 1ms});
  EXPECT_TRUE(timer.touch(at(3ms)));
  wheel.advance_to(at(30ms));
  EXPECT_EQ(times, (Times{13ms, 23ms}));
}

using Callbacks = ManualRig;

TEST_F(Callbacks, MayMoveATimerDueInTheSameTick) {
  TimerId second;
  wheel.schedule_at(at(64ms), [&] { EXPECT_TRUE(wheel.reschedule_at(second, at(100ms))); });
  second = wheel.schedule_at(at(64ms), notes_time());
  wheel.advance_by(1s);
  EXPECT_EQ(times, Times{100ms});
}

TEST_F(Callbacks, MayClearTheWheelAndCarryOn) {
  Timer timer{wheel, log.adds('X')};
  wheel.schedule_every(9ms, [&, capture = OnRelease{log.adds('~')}] {
    wheel.clear();
    wheel.schedule_after(5ms, log.adds('B'));
    log.add('A');
  });
  timer.start(10ms);
  wheel.schedule_after(1h, log.adds('X'));
  wheel.advance_by(2h);
  EXPECT_EQ(log.take(), "A~B");
  EXPECT_FALSE(timer.scheduled());
}

TEST_F(Callbacks, MayReplaceTheirOwnTimerAndStillReadInlineCaptures) {
  struct Owner {
    std::optional<Timer> timer;
    Wheel& wheel;
    Log& log;
  } owner{{}, wheel, log};
  owner.timer.emplace(wheel, [&owner, name = 'A'] {
    owner.timer.emplace(owner.wheel, owner.log.adds('B')).start(1ms);
    owner.log.add(name);
  });
  owner.timer->start_every(10ms);
  wheel.advance_by(1s);
  EXPECT_EQ(log.take(), "AB");
}

TEST_F(Callbacks, MayDeleteTheirOwnTimerAndReleaseItsCapturesOnReturn) {
  std::unique_ptr<Timer> timer;
  timer = std::make_unique<Timer>(wheel, [&, capture = OnRelease{log.adds('~')}] {
    timer->start(1ms);
    timer.reset();
    log.add('A');
  });
  timer->start(1ms);
  wheel.advance_by(1s);
  EXPECT_EQ(log.take(), "A~");
}

TEST_F(Callbacks, KeepTheirStateFromRunToRun) {
  const auto counts_from = [&](char first) {
    return [this, next = first]() mutable { log.add(next++); };
  };
  Timer timer{wheel, counts_from('a')};
  timer.start_every(10ms, {.first = 5ms});
  wheel.schedule_every(10ms, counts_from('1'));
  wheel.advance_by(30ms);
  EXPECT_EQ(log.take(), "a1b2c3");
}

TEST_F(Callbacks, MayGrowThePoolUnderThemselves) {
  wheel.schedule_after(1ms, [this, name = 'A'] {
    while (wheel.size() < 20'000) {
      wheel.schedule_after(1ms, [] {});
    }
    log.add(name);
  });
  EXPECT_EQ(wheel.advance_by(2ms), 20'001U);
  EXPECT_EQ(log.take(), "A");
}

TEST_F(Callbacks, MayNotAdvance) {
  wheel.schedule_after(1ms, [&] {
    EXPECT_THROW(wheel.advance(), std::logic_error);
    EXPECT_THROW(wheel.advance_to(at(1h)), std::logic_error);
    EXPECT_THROW(wheel.advance_by(1h), std::logic_error);
  });
  wheel.schedule_after(2ms, log.adds('B'));
  EXPECT_EQ(wheel.advance_by(5ms), 2U);
  EXPECT_EQ(wheel.now(), at(5ms));
}

using CaptureDestructors = ManualRig;

TEST_F(CaptureDestructors, MayUseTheWheelDuringACancel) {
  const TimerId other = wheel.schedule_after(5ms, log.adds('X'));
  TimerId id;
  const auto on_release = [&] {
    EXPECT_FALSE(wheel.cancel(id));
    EXPECT_TRUE(wheel.cancel(other));
    wheel.schedule_after(5ms, log.adds('A'));
  };
  id = wheel.schedule_after(5ms, [capture = OnRelease{on_release}] {});
  EXPECT_TRUE(wheel.cancel(id));
  wheel.advance_by(1s);
  EXPECT_EQ(log.take(), "A");
}

TEST_F(CaptureDestructors, FindEverythingUnscheduledDuringClearAndMayScheduleAnew) {
  std::array<TimerId, 3> ids;
  Timer timer{wheel, log.adds('X')};
  const auto on_release = [&] {
    for (const TimerId id : ids) {
      EXPECT_FALSE(wheel.cancel(id));
    }
    EXPECT_FALSE(timer.scheduled());
    wheel.schedule_after(5ms, log.adds('A'));
  };
  for (TimerId& id : ids) {
    id = wheel.schedule_after(5ms, [capture = OnRelease{on_release}] {});
  }
  timer.start(1h);
  wheel.clear();
  wheel.advance_by(2h);
  EXPECT_EQ(log.take(), "AAA");
}

TEST_F(CaptureDestructors, MayOwnATimerOfTheSameWheel) {
  auto timer = std::make_unique<Timer>(wheel, log.adds('X'));
  Timer& owned = *timer;
  wheel.schedule_after(5ms, [timer = std::move(timer)] {});
  owned.start(5ms);
  EXPECT_EQ(wheel.advance_by(1s), 1U);
}

struct Failure {};
using Exceptions = ManualRig;

TEST_F(Exceptions, LeaveTheRestForTheNextCallAndAPeriodicThrowerScheduled) {
  const TimerId thrower = wheel.schedule_every(10ms, [] { throw Failure{}; });
  wheel.schedule_after(11ms, log.adds('B'));
  wheel.schedule_after(11ms, log.adds('C'));
  EXPECT_THROW(wheel.advance_to(at(15ms)), Failure);
  EXPECT_EQ(wheel.now(), at(11ms));
  EXPECT_EQ(wheel.deadline(thrower), at(20ms));
  EXPECT_EQ(wheel.advance(), 2U);
  EXPECT_EQ(log.take(), "BC");
  EXPECT_THROW(wheel.advance_to(at(20ms)), Failure);
}

TEST_F(Exceptions, AOneShotThrowerHasRunAndIsReleased) {
  const TimerId thrower =
      wheel.schedule_after(10ms, [capture = OnRelease{log.adds('~')}] { throw Failure{}; });
  wheel.schedule_after(10ms, log.adds('B'));
  EXPECT_THROW(wheel.advance_by(1s), Failure);
  EXPECT_EQ(log.take(), "~");
  EXPECT_EQ(wheel.now(), at(10ms));
  EXPECT_FALSE(wheel.cancel(thrower));
  EXPECT_EQ(wheel.stats().run, 1U);
  EXPECT_EQ(wheel.advance(), 1U);
  EXPECT_EQ(wheel.now(), at(1s));
}

TEST_F(Exceptions, ThatLeaveNoWorkLeaveTimeAtTheTarget) {
  Timer thrower{wheel, [] { throw Failure{}; }};
  thrower.start(10ms);
  EXPECT_THROW(wheel.advance_by(1s), Failure);
  EXPECT_EQ(wheel.now(), at(1s));
  thrower.start(10ms);
  EXPECT_THROW(wheel.advance_by(1s), Failure);
}

TEST_F(Exceptions, FromCopyingACallableChangeNothing) {
  struct CopyFails {
    CopyFails() = default;
    CopyFails(const CopyFails&) { throw Failure{}; }
    CopyFails(CopyFails&&) noexcept = default;
    void operator()() const {}
  };
  const CopyFails callable;
  wheel.on_wakeup_change(log.adds('H'));
  EXPECT_THROW(wheel.schedule_after(1ms, callable), Failure);
  EXPECT_THROW(wheel.schedule_every(1ms, callable), Failure);
  EXPECT_TRUE(wheel.empty());
  EXPECT_EQ(wheel.stats().scheduled, 0U);
  EXPECT_EQ(log.take(), "");
}

struct Destruction : testing::Test {
  Log log;
  std::unique_ptr<Wheel> wheel = std::make_unique<Wheel>(WheelOptions{.clock = manual_time});
};

TEST_F(Destruction, RunsNothingAndReleasesEveryCapture) {
  for (const Duration delay : Times{-1ms, 1ms, 1h, Duration::max()}) {
    wheel->schedule_after(delay, [&, capture = OnRelease{log.adds('~')}] { log.add('X'); });
  }
  wheel->schedule_every(1ms, [&, capture = OnRelease{log.adds('~')}] { log.add('X'); });
  wheel->advance_by(1ms, 0);
  wheel->on_wakeup_change([&, capture = OnRelease{log.adds('~')}] { log.add('X'); });
  wheel.reset();
  EXPECT_EQ(log.take(), "~~~~~~");
}

TEST_F(Destruction, LeavesTimersUnscheduledAndSafe) {
  Timer scheduled{*wheel, log.adds('X')};
  Timer finished{*wheel, [] {}};
  Timer never_started{*wheel, log.adds('X')};
  scheduled.start_every(1h);
  finished.start(1ms);
  wheel->advance_by(1ms);
  wheel.reset();
  for (Timer* timer : {&scheduled, &finished, &never_started}) {
    EXPECT_FALSE(timer->scheduled());
    EXPECT_EQ(timer->deadline(), std::nullopt);
    EXPECT_FALSE(timer->touch());
    EXPECT_FALSE(timer->touch(at(1h)));
    EXPECT_FALSE(timer->cancel());
  }
  EXPECT_EQ(log.take(), "");
}

TEST_F(Destruction, AlsoReleasesWhatCaptureDestructorsSchedule) {
  Wheel& dying = *wheel;
  Timer timer{dying, log.adds('X')};
  const auto on_release = [&] {
    timer.start(1ms);
    dying.schedule_after(1ms, [capture = OnRelease{log.adds('~')}] {});
  };
  dying.schedule_after(1h, [capture = OnRelease{on_release}] {});
  wheel.reset();
  EXPECT_EQ(log.take(), "~");
  EXPECT_FALSE(timer.scheduled());
}

using Stats = ManualRig;

TEST_F(Stats, CountEachTimersWayInAndOut) {
  wheel.schedule_every(10ms, [] {});
  wheel.schedule_after(5ms, [] {});
  const TimerId id = wheel.schedule_after(1h, [] {});
  wheel.reschedule_after(id, 2h);
  wheel.cancel(id);
  wheel.cancel(id);
  {
    Timer timer{wheel, [] {}};
    timer.start(1h);
    timer.start(2h);
  }
  wheel.advance_by(30ms);
  wheel.clear();
  const WheelStats stats = wheel.stats();
  EXPECT_EQ(stats.scheduled, 4U);
  EXPECT_EQ(stats.run, 4U);
  EXPECT_EQ(stats.cancelled, 3U);
}

}  // namespace
}  // namespace tickwheel::test
