// Guarantee 11 of docs/guarantees.md, and what a failed allocation leaves behind.
#include <array>
#include <cstdint>
#include <deque>
#include <new>
#include <vector>

#include "core/rig.hpp"
#include "engine/invariants.hpp"
#include "support/allocation_probe.hpp"

namespace tickwheel::test {
namespace {

constexpr std::size_t megabyte = std::size_t{1} << 20U;

template <class Action>
std::size_t allocations_in(Action action) {
  const std::size_t before = allocations();
  action();
  return allocations() - before;
}

/// Delays that between them reach every level of a wheel with 1 ms ticks.
Duration spread(std::size_t n) { return 1ms * (std::int64_t{1} << n % 43); }

struct Memory : ManualRig {
  auto counts() {
    return [this] { ++runs; };
  }
  std::vector<TimerId> add(std::size_t count, Duration delay) {
    std::vector<TimerId> ids(count);
    for (TimerId& id : ids) {
      id = wheel.schedule_after(delay, counts());
    }
    return ids;
  }

  std::size_t runs = 0;
};

TEST_F(Memory, SmallCallablesAreInlineAndOthersTakeOneAllocation) {
  struct MoveMayThrow {
    MoveMayThrow() = default;
    MoveMayThrow(const MoveMayThrow&) noexcept(false) {}
    void operator()() const {}
  };
  const auto cost = [&](auto callable) {
    const std::size_t as_id = allocations_in([&] { wheel.schedule_after(1ms, callable); });
    EXPECT_EQ(allocations_in([&] { Timer{wheel, callable}.start(1ms); }), as_id);
    // Scheduled, because the compiler may drop the allocation of a Callback that is never used.
    EXPECT_EQ(allocations_in([&] { wheel.schedule_after(1h, Callback{callable}); }), as_id);
    return as_id;
  };
  wheel.reserve(10);
  EXPECT_EQ(cost(+[] {}), 0U);
  EXPECT_EQ(cost([bytes = std::array<char, 16>{}] { static_cast<void>(bytes); }), 0U);
  EXPECT_EQ(cost([shared = std::make_shared<int>()] {}), 0U);
  EXPECT_EQ(cost([bytes = std::array<char, 17>{}] { static_cast<void>(bytes); }), 1U);
  EXPECT_EQ(cost(MoveMayThrow{}), 1U);
  EXPECT_EQ(wheel.advance_by(1ms), 5U);
}

TEST_F(Memory, ACallbackIsNotWrappedASecondTime) {
  wheel.reserve(1);
  EXPECT_EQ(allocations_in([&] { wheel.schedule_after(1ms, Callback{counts()}); }), 0U);
  wheel.advance_by(1ms);
  EXPECT_EQ(runs, 1U);
}

TEST_F(Memory, WithoutReserveAllocationsAreRare) {
  EXPECT_LT(allocations_in([&] { add(100'000, 1h); }), 100'000U / 60);
}

TEST_F(Memory, AfterReserveNothingAllocatesRoundAfterRound) {
  constexpr std::size_t count = 30'000;
  wheel.reserve(count);
  const auto fill = [&] {
    for (std::size_t n = 0; n < count; ++n) {
      n % 2 == 0 ? wheel.schedule_after(spread(n), counts())
                 : wheel.schedule_every(Duration::max(), counts(), {.first = spread(n)});
    }
  };
  const auto rounds = [&] {
    fill();
    wheel.clear();
    fill();
    wheel.advance_by(spread(42));
    wheel.clear();
    fill();
  };
  EXPECT_EQ(allocations_in(rounds), 0U);
  EXPECT_EQ(runs, count);
}

// The timer that is running no longer counts, though its captures still need their place.
TEST_F(Memory, AfterReserveACallbackMayScheduleItsSuccessor) {
  for (const std::size_t count : {1U, 4095U, 4096U, 8192U}) {
    Wheel full{{.clock = manual_time}};
    full.reserve(count);
    full.schedule_after(1ms, [&full] { full.schedule_after(1h, [] {}); });
    while (full.size() < count) {
      full.schedule_after(1h, [] {});
    }
    EXPECT_EQ(allocations_in([&] { full.advance_by(1ms); }), 0U) << count;
    EXPECT_EQ(full.size(), count);
  }
}

TEST_F(Memory, CancelTouchAndAdvanceWorkWithNoMemoryLeft) {
  const std::vector<TimerId> ids = add(30'000, 10ms);
  add(1000, spread(30));
  std::deque<Timer> timers;
  for (std::size_t n = 0; n < 42; ++n) {
    timers.emplace_back(wheel, counts()).start(1ms);
  }
  wheel.schedule_every(spread(40), counts(), {.first = 1ms});
  {
    const OutOfMemory none_left;
    for (std::size_t n = 0; n < timers.size(); ++n) {
      timers[n].touch(at(spread(n)));
    }
    for (std::size_t n = 0; n < 20'000; ++n) {
      wheel.cancel(ids[n]);
    }
    wheel.advance_by(spread(42));
    wheel.clear();
  }
  EXPECT_EQ(runs, 10'000U + 1000U + 42U + 4U);
  EXPECT_EQ(first_violation(wheel), "");
}

// Here no far level exists yet when a touch or a period calls for one.
TEST_F(Memory, ATimerThatMovesFarIsOnTimeWithNoMemoryLeft) {
  times.reserve(4);
  Timer touched{wheel, notes_time()};
  touched.start(1ms);
  wheel.schedule_every(24h, notes_time(), {.first = 2ms});
  {
    const OutOfMemory none_left;
    touched.touch(at(30h));
    wheel.advance_by(40h);
  }
  EXPECT_EQ(times, (Times{2ms, 24h + 2ms, 30h + 1ms}));
}

TEST_F(Memory, StaysFlatOverTenMillionCancelledTimers) {
  const auto churn = [&](int count) {
    for (int n = 0; n < count; ++n) {
      wheel.cancel(wheel.schedule_after(1h, [] {}));
    }
  };
  churn(1000);
#ifdef __OPTIMIZE__
  constexpr int count = 10'000'000;
#else
  constexpr int count = 300'000;
#endif
  const std::size_t held = wheel.stats().bytes;
  EXPECT_EQ(allocations_in([&] { churn(count); }), 0U);
  EXPECT_EQ(wheel.stats().bytes, held);
}

struct AfterAPeak : Memory {
  void SetUp() override {
    ids = add(150'000, 1s);
    ASSERT_GT(wheel.stats().bytes, 4 * megabyte);
  }
  std::vector<TimerId> ids;
};

TEST_F(AfterAPeak, CancelReturnsMemory) {
  for (const TimerId id : ids) {
    wheel.cancel(id);
  }
  EXPECT_LT(wheel.stats().bytes, 2 * megabyte);
}

TEST_F(AfterAPeak, AScatteredSurvivorKeepsLessThanAPage) {
  constexpr std::size_t survivors = 150;
  for (std::size_t position = 0; position < ids.size(); ++position) {
    if (position % (ids.size() / survivors) != 0) {
      wheel.cancel(ids[position]);
    }
  }
  EXPECT_LT(wheel.stats().bytes, megabyte + survivors * 4096);
  EXPECT_EQ(wheel.advance_by(1s), survivors);
}

TEST_F(AfterAPeak, ClearReturnsMemory) {
  wheel.clear();
  EXPECT_LT(wheel.stats().bytes, 2 * megabyte);
}

TEST_F(AfterAPeak, AHostIsKeptAwakeUntilTheMemoryIsReturned) {
  const WheelHost host{wheel};
  while (const auto alarm = host.alarm()) {
    wheel.advance_to(*alarm);
  }
  EXPECT_LT(wheel.stats().bytes, 2 * megabyte);
}

TEST(MemoryHeld, AnEmptyWakeupReturnsWhatTheLastAdvanceLeft) {
  Wheel wheel{{.clock = manual_time}};
  for (int count = 0; count < 100'000; ++count) {
    wheel.schedule_after(std::chrono::milliseconds{1 + count % 64}, [] {});
  }
  while (!wheel.empty()) {
    wheel.advance_by(1ms);
  }
  ASSERT_GT(wheel.stats().bytes, 4'000'000U);
  EXPECT_EQ(wheel.next_wakeup(), std::nullopt);
  EXPECT_LT(wheel.stats().bytes, 1'000'000U);
}

TEST(MemoryHeld, StatsMatchTheAllocatorAndDestructionReturnsItAll) {
  const std::size_t before = allocated_bytes();
  {
    Wheel wheel{{.clock = manual_time}};
    EXPECT_LT(wheel.stats().bytes, 32U * 1024);
    for (std::size_t n = 0; n < 50'000; ++n) {
      wheel.schedule_after(spread(n), [] {});
    }
    const auto taken = static_cast<double>(allocated_bytes() - before);
    EXPECT_NEAR(static_cast<double>(wheel.stats().bytes), taken, taken / 50);
  }
  EXPECT_EQ(allocated_bytes(), before);
}

/// What a failed call must leave as it was.
struct Snapshot {
  Snapshot(const Wheel& wheel, TimerId id, const Timer& timer)
      : size{wheel.size()},
        scheduled{wheel.stats().scheduled},
        wakeup{wheel.next_wakeup()},
        id_deadline{wheel.deadline(id)},
        timer_deadline{timer.deadline()} {}
  bool operator==(const Snapshot&) const = default;

  std::size_t size;
  std::uint64_t scheduled;
  std::optional<TimePoint> wakeup;
  std::optional<TimePoint> id_deadline;
  std::optional<TimePoint> timer_deadline;
};

/// A wheel that has grown a little, for a call that makes it grow more.
struct Growing {
  explicit Growing(std::size_t ids) {
    while (wheel.size() < ids) {
      id = wheel.schedule_after(1ms, [] {});
    }
    if (ids > 0) {
      timer.start(1ms);
    }
  }
  Snapshot snapshot() const { return {wheel, id, timer}; }

  Wheel wheel{{.clock = manual_time}};
  TimerId id;
  Timer timer{wheel, [] {}};
};

using Call = void (*)(Growing&);

/// Whether `call` succeeds when `allowed` allocations do. If not, it must have changed nothing.
bool succeeds(Call call, std::size_t ids, std::size_t allowed) {
  Growing growing{ids};
  const Snapshot before = growing.snapshot();
  try {
    const OutOfMemory soon{allowed};
    call(growing);
    return true;
  } catch (const std::bad_alloc&) {
    EXPECT_TRUE(growing.snapshot() == before);
    EXPECT_EQ(first_violation(growing.wheel), "");
  }
  call(growing);
  const std::size_t scheduled = growing.wheel.size();
  EXPECT_EQ(growing.wheel.advance_by(2 * spread(41)), scheduled);
  return false;
}

/// Fails each allocation of `call` in turn, on wheels at and around the end of a group of blocks.
/// Returns the number of failures.
std::size_t fail_each_allocation(Call call) {
  std::size_t failures = 0;
  for (const std::size_t ids : {0U, 1U, 4095U, 4096U, 8192U}) {
    const std::size_t held = allocated_bytes();
    for (std::size_t allowed = 0; !succeeds(call, ids, allowed); ++allowed) {
      ++failures;
    }
    EXPECT_EQ(allocated_bytes(), held) << "a leak with " << ids << " ids";
  }
  return failures;
}

const auto large_callable = [bytes = std::array<char, 100>{}] { static_cast<void>(bytes); };

TEST(AllocationFailure, InScheduleChangesNothing) {
  EXPECT_GT(fail_each_allocation([](Growing& g) { g.wheel.schedule_after(1ms, [] {}); }), 0U);
  EXPECT_GT(
      fail_each_allocation([](Growing& g) { g.wheel.schedule_at(at(spread(41)), large_callable); }),
      0U);
  EXPECT_GT(fail_each_allocation([](Growing& g) {
              g.wheel.schedule_every(Duration::max(), large_callable, {.first = spread(30)});
            }),
            0U);
}

TEST(AllocationFailure, InStartOrRescheduleLeavesTheOldDeadline) {
  const std::size_t failures =
      fail_each_allocation([](Growing& g) { g.timer.start(spread(41)); }) +
      fail_each_allocation([](Growing& g) { g.timer.start_at(at(spread(20))); }) +
      fail_each_allocation([](Growing& g) { g.timer.start_every(2 * spread(41)); }) +
      fail_each_allocation([](Growing& g) { g.wheel.reschedule_after(g.id, spread(41)); });
  EXPECT_GT(failures, 0U);
}

TEST(AllocationFailure, InReserveOrAHookOrATimerChangesNothing) {
  EXPECT_GT(fail_each_allocation([](Growing& g) { g.wheel.reserve(g.wheel.size() + 200); }), 0U);
  EXPECT_GT(fail_each_allocation([](Growing& g) { g.wheel.on_wakeup_change(large_callable); }), 0U);
  EXPECT_GT(fail_each_allocation([](Growing& g) { const Timer timer{g.wheel, large_callable}; }),
            0U);
}

}  // namespace
}  // namespace tickwheel::test
