// What cannot be seen, or reached in reasonable time, through the public members alone.

#include "engine/invariants.hpp"

#include <tickwheel/tickwheel.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <random>
#include <string>
#include <unordered_set>
#include <vector>

namespace tickwheel {
namespace {

using namespace std::chrono_literals;
using detail::Inspector;

static_assert(sizeof(void*) != 8 || (sizeof(Timer) == 64 && sizeof(detail::Node) == 56));

class Engine : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(test::first_violation(wheel), ""); }

  TimerId add(Delay delay = 1h) {
    return wheel.schedule_after(delay, [this] { ++runs; });
  }

  std::vector<TimerId> add_many(std::size_t count, Delay delay = 1h) {
    std::vector<TimerId> ids(count);
    std::generate(ids.begin(), ids.end(), [&] { return add(delay); });
    return ids;
  }

  TimerId age(TimerId id, std::uint64_t ids_left) {
    return Inspector::age(detail::WheelAccess::engine(wheel), id, ids_left);
  }

  /// The most nodes that any one call of `advance` moves, over the calls up to `end`.
  template <class Advance>
  std::uint64_t most_moved_until(TimePoint end, Advance advance) {
    std::uint64_t most = 0;
    while (wheel.now() < end) {
      const std::uint64_t before = wheel.stats().cascaded;
      advance();
      most = std::max(most, wheel.stats().cascaded - before);
    }
    return most;
  }

  Wheel wheel{{.clock = manual_time}};
  std::size_t runs = 0;
};

TEST(Divider, AgreesWithDivisionAtTheEdges) {
  std::mt19937_64 random{1};
  for (int round = 0; round < 20'000; ++round) {
    const std::uint64_t power = std::uint64_t{1} << (round % 63);
    for (const std::uint64_t divisor : {power, power + 1, 2 * power - 1, random() % power + 1}) {
      const detail::Divider divider{divisor};
      const std::uint64_t limit = divider.small_limit();
      const std::uint64_t multiple = random() % limit / divisor * divisor;
      const std::uint64_t last_multiple = (limit - 1) / divisor * divisor;
      for (const std::uint64_t dividend :
           {std::uint64_t{0}, multiple - 1, multiple, last_multiple - 1, last_multiple, limit - 1,
            limit, random()}) {
        ASSERT_EQ(divider.divide(dividend), dividend / divisor) << dividend << " / " << divisor;
      }
    }
  }
}

TEST_F(Engine, ANodeIsRetiredAtItsLastGeneration) {
  const TimerId first = add();
  const std::size_t index = Inspector::index_of(first);
  std::vector<TimerId> stale{first, age(first, 3)};
  ASSERT_TRUE(wheel.cancel(stale.back()));
  for (int reuse = 0; reuse < 3; ++reuse) {
    wheel.advance();  // releases the cancelled node
    stale.push_back(add());
    ASSERT_EQ(Inspector::index_of(stale.back()), index);
    ASSERT_TRUE(wheel.cancel(stale.back()));
  }

  for (const TimerId id : add_many(10'000)) {
    ASSERT_NE(Inspector::index_of(id), index);
  }
  for (const TimerId id : stale) {
    EXPECT_FALSE(wheel.cancel(id));
  }
  EXPECT_FALSE(wheel.cancel(TimerId{}));
  EXPECT_EQ(wheel.advance_by(1h), 10'000U);
}

TEST_F(Engine, ANodeIsRetiredByRunningAndByClearToo) {
  const std::size_t ran = Inspector::index_of(age(add(1ms), 0));
  const std::size_t cleared = Inspector::index_of(age(add(), 0));
  EXPECT_EQ(wheel.advance_by(1ms), 1U);
  wheel.clear();
  for (const TimerId id : add_many(200)) {
    EXPECT_NE(Inspector::index_of(id), ran);
    EXPECT_NE(Inspector::index_of(id), cleared);
  }
}

TEST_F(Engine, NoIdComesTwiceWhenAnOldBlockIsReturnedAndAllocatedAgain) {
  std::unordered_set<TimerId> seen;
  for (int round = 0; round < 5; ++round) {
    std::vector<TimerId> ids = add_many(40'000);
    if (round == 0) {
      ids[35'000] = age(ids[35'000], 2);
    }
    const std::size_t peak = wheel.stats().bytes;
    for (const TimerId id : ids) {
      ASSERT_TRUE(seen.insert(id).second);
      ASSERT_TRUE(wheel.cancel(id));
    }
    ASSERT_LT(wheel.stats().bytes, peak * 2 / 3);
  }
}

TEST_F(Engine, SurvivorsOfAPeakMoveDownAsTheyAreReplaced) {
  const std::vector<TimerId> ids = add_many(200'000);
  std::vector<TimerId> survivors;
  for (std::size_t position = 0; position < ids.size(); ++position) {
    if (position % 100 == 0) {
      survivors.push_back(ids[position]);
    } else {
      wheel.cancel(ids[position]);
    }
  }
  const std::size_t scattered = wheel.stats().bytes;

  for (TimerId& id : survivors) {
    wheel.cancel(id);
    id = add();
  }
  EXPECT_LT(wheel.stats().bytes, scattered / 4);
}

TEST_F(Engine, ACancelWhoseUnlinkIsPutOffIsFinalAtOnce) {
  add_many(200, 2h);
  for (const Duration delay : {Duration{1ms}, Duration{10s}, Duration{1h}}) {
    for (const TimerId id : add_many(40, delay)) {
      ASSERT_TRUE(wheel.cancel(id));
      ASSERT_FALSE(wheel.cancel(id));
      ASSERT_FALSE(wheel.reschedule_after(id, 1s));
      ASSERT_EQ(test::first_violation(wheel), "");
    }
    ASSERT_EQ(wheel.size(), 200U);
    if (delay == 1h) {
      EXPECT_GT(wheel.next_wakeup(), wheel.now() + 1h);
    }
    ASSERT_EQ(wheel.advance_by(delay), 0U);
  }

  TimerId victim;
  wheel.schedule_after(1ms, [&] { EXPECT_TRUE(wheel.cancel(victim)); });
  victim = add(1ms);
  EXPECT_EQ(wheel.advance_by(1ms), 1U);

  wheel.cancel(add());
  wheel.clear();
  EXPECT_EQ(runs, 0U);
  EXPECT_EQ(wheel.stats().cancelled, 322U);
}

TEST_F(Engine, TimersKeepTheOrderOfTheirLastStartsThroughTheJournal) {
  std::string order;
  std::deque<Timer> timers;
  for (const char name : {'a', 'b', 'c'}) {
    timers.emplace_back(wheel, [&order, name] { order += name; }).start(1s);
  }
  for (const std::size_t again : {1U, 0U}) {
    timers[again].cancel();
    ASSERT_EQ(test::first_violation(wheel), "");
    timers[again].start(1s);
  }
  wheel.advance_by(1s);
  EXPECT_EQ(order, "cba");
}

TEST_F(Engine, ATimerInTheJournalMayBeDestroyedBeforeOrAfterItsWheel) {
  auto short_lived = std::make_unique<Wheel>(WheelOptions{.clock = manual_time});
  std::vector<std::unique_ptr<Timer>> timers;
  for (int count = 0; count < 4; ++count) {
    timers.push_back(std::make_unique<Timer>(*short_lived, [] {}));
    timers.back()->start(1s);
  }
  timers[0]->cancel();
  timers[0].reset();
  EXPECT_EQ(test::first_violation(*short_lived), "");
  for (std::size_t position = 1; position < timers.size(); ++position) {
    timers[position]->cancel();
  }
  short_lived.reset();
  EXPECT_FALSE(timers[1]->scheduled() || timers[2]->cancel() || timers[3]->touch());
}

TEST_F(Engine, TimersOfTwoWheelsMayTakeTurns) {
  Wheel other{{.clock = manual_time}};
  Timer here{wheel, [] {}};
  Timer there{other, [] {}};
  here.start(1ms);
  there.start(2ms);
  here.cancel();
  EXPECT_EQ(wheel.size(), 0U);
  EXPECT_EQ(other.advance_by(2ms), 1U);
}

TEST_F(Engine, ACrowdedSlotIsDrainedEvenlyOverItsWindow) {
  constexpr std::size_t crowd = 200'000;
  add_many(crowd, 30s);
  const auto most = most_moved_until(TimePoint{30s}, [&] { wheel.advance_by(1ms); });
  EXPECT_EQ(runs, crowd);
  EXPECT_LE(most, crowd / 256 + 2);
}

TEST_F(Engine, AHostThatSleepsIsWokenToDrainInTurns) {
  constexpr std::size_t crowd = 100'000;
  add(1h - 100ms);
  add_many(crowd, 1h);
  std::size_t wakeups = 0;
  const auto most = most_moved_until(TimePoint{1h}, [&] {
    wheel.advance_to(*wheel.next_wakeup());
    ++wakeups;
  });
  EXPECT_EQ(runs, crowd + 1);
  EXPECT_LE(most, 1024U);
  EXPECT_LE(wakeups, 2 * crowd / 256 + 8);
}

TEST_F(Engine, PostponedTimersLeaveTheirOldSlotEvenly) {
  constexpr std::size_t crowd = 100'000;
  std::deque<Timer> timers;
  for (std::size_t count = 0; count < crowd; ++count) {
    timers.emplace_back(wheel, [this] { ++runs; }).start(30s);
  }
  wheel.advance_by(10s);
  for (Timer& timer : timers) {
    timer.touch();
  }
  const auto most = most_moved_until(TimePoint{39s}, [&] { wheel.advance_by(1ms); });
  EXPECT_EQ(runs, 0U);
  EXPECT_EQ(wheel.stats().cascaded, crowd);
  EXPECT_LE(most, crowd / 256 + 2);
}

}  // namespace
}  // namespace tickwheel
