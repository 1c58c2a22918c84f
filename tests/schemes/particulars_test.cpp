// What only one scheme does: its options, its limits and the guarantees that it relaxes.

#include <gtest/gtest.h>

#include <tickwheel/schemes.hpp>
#include <tickwheel/schemes/detail/place.hpp>

#include <algorithm>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "schemes/lazy_heap.hpp"
#include "schemes/manager.hpp"
#include "schemes/manager_driver.hpp"

namespace tickwheel::test {
namespace {

using namespace std::chrono_literals;

template <class Error = std::invalid_argument, class Action>
std::string refusal(Action action) {
  try {
    static_cast<void>(action());
  } catch (const Error& error) {
    return error.what();
  }
  return "not refused";
}

std::string refusal_of(std::string_view scheme, const ManagerOptions& options) {
  return refusal([&] { return make_timer_manager(scheme, options); });
}

/// How long after its deadline a timer runs.
Duration lateness(TimerManager& timers, Duration delay) {
  const TimePoint deadline = timers.now() + delay;
  TimePoint ran = TimePoint::max();
  timers.schedule_at(deadline, [&] { ran = timers.now(); });
  while (!timers.empty()) {
    timers.advance_to(timers.next_wakeup().value());
  }
  return ran - deadline;
}

TEST(Factory, NamesTheSchemesWhenGivenAnother) {
  EXPECT_EQ(refusal_of("splay", {}),
            "tickwheel: no scheme is called 'splay'; there are unordered-list, sorted-list, heap, "
            "lazy-heap, tree, skip-list, basic-wheel, hashed-sorted, hashed, hierarchical, linux, "
            "tickwheel");
}

TEST(Factory, RefusesOptionsOutOfRange) {
  EXPECT_EQ(refusal_of("hashed", {.slots = 0}),
            "tickwheel: a hashed wheel must have 1 to 16777216 slots, not 0");
  EXPECT_NE(refusal_of("hashed-sorted", {.slots = SIZE_MAX}), "not refused");
  EXPECT_EQ(refusal_of("basic-wheel", {.span = 24h}),
            "tickwheel: the span of basic-wheel must be 1 to 16777216 ticks of 1 ms, not 86400 s");
  EXPECT_NE(refusal_of("basic-wheel", {.span = -1ms}), "not refused");
  EXPECT_EQ(refusal_of("hierarchical", {.resolution = 1ms, .geometry = Geometry::preset("clock")}),
            "tickwheel: the resolution, 1 ms, is not the geometry's finest interval, 1 s");
}

TEST(Factory, TakesTheResolutionFromAGeometry) {
  EXPECT_EQ(make_timer_manager("heap")->resolution(), 1ms);
  EXPECT_EQ(make_timer_manager("heap", {.geometry = Geometry::preset("clock")})->resolution(), 1s);
}

TEST(Geometry, NamesTheLevelAndTheRuleThatItBreaks) {
  const auto of = [](const std::vector<Geometry::Level>& levels) {
    return refusal([&] { return Geometry{levels}; });
  };
  EXPECT_EQ(of({}), "tickwheel: a geometry needs at least one level");
  EXPECT_EQ(of({{8, 1ms}, {1, 8ms}}),
            "tickwheel: level 1 of the geometry must have 2 to 16777216 slots, not 1");
  EXPECT_EQ(of({{8, -5us}}),
            "tickwheel: level 0 of the geometry must have a positive interval, not -5 us");
  EXPECT_EQ(of({{60, 1s}, {60, 60'001ms}}),
            "tickwheel: level 1 of the geometry must have an interval of one turn of the level "
            "below, 60 x 1 s, not 60001 ms");
  EXPECT_NE(of({{256, Duration::max()}, {2, Duration::max()}}), "not refused");
  EXPECT_NE(refusal([] { return Geometry::preset("sundial"); }), "not refused");
}

TEST(Geometry, HasThreePresets) {
  std::string described;
  for (const std::string_view name : Geometry::preset_names()) {
    const Geometry geometry = Geometry::preset(name);
    described.append(name).append(" ").append(std::to_string(geometry.levels()[0].interval / 1ms));
    for (const Geometry::Level& level : geometry.levels()) {
      described.append("/").append(std::to_string(level.slots));
    }
    described += ' ';
  }
  EXPECT_EQ(described,
            "classic 1/256/64/64/64/64 clock 1000/60/60/24/100 tokio 1/64/64/64/64/64/64 ");
}

TEST(BasicWheel, RefusesWhatIsBeyondItsSpanAndChangesNothing) {
  const auto timers = make_timer_manager("basic-wheel", {.clock = manual_time, .span = 100ms});
  timers->advance_by(1900us);
  const TimerId id = timers->schedule_after(100ms, [] {});
  EXPECT_EQ(refusal<std::out_of_range>([&] { return timers->schedule_after(100ms + 1ns, [] {}); }),
            "tickwheel: basic-wheel takes no delay or period beyond its span of 100 ms");
  EXPECT_THROW(timers->schedule_at(TimePoint::max(), [] {}), std::out_of_range);
  EXPECT_THROW(timers->schedule_every(101ms, [] {}, {.first = 1ms}), std::out_of_range);
  EXPECT_THROW(timers->schedule_every(1ms, [] {}, {.first = 101ms}), std::out_of_range);
  EXPECT_THROW(timers->reschedule_after(id, 105ms), std::out_of_range);
  EXPECT_THROW(timers->reschedule_at(id, TimePoint{1h}), std::out_of_range);
  EXPECT_EQ(timers->size(), 1U);
  EXPECT_EQ(timers->advance_to(TimePoint{101ms}), 0U);
  EXPECT_EQ(timers->advance_to(TimePoint{102ms}), 1U);
}

/// Each place that a lone timer is in, as `level:slot@seconds`.
std::string journey(TimerManager& timers, Duration delay) {
  const TimePoint start = timers.now();
  const TimerId id = timers.schedule_after(delay, [] {});
  std::string places;
  while (const auto place = detail::place_of(timers, id)) {
    places += std::to_string(place->level) + ':' + std::to_string(place->slot) + '@' +
              std::to_string((timers.now() - start) / 1s) + ' ';
    timers.advance_to(timers.next_wakeup().value());
  }
  return places + "ran@" + std::to_string((timers.now() - start) / 1s);
}

TEST(Hierarchical, ShowsATimerMovingDownItsLevels) {
  const ManagerOptions options{.clock = manual_time, .geometry = Geometry::preset("clock")};
  auto timers = make_timer_manager("hierarchical", options);
  timers->advance_by(11 * 24h + 10h + 24min + 30s);
  EXPECT_EQ(journey(*timers, 50min + 45s), "2:11@0 1:15@2130 0:15@3030 ran@3045");

  timers = make_timer_manager("hierarchical", options);
  EXPECT_EQ(journey(*timers, 101 * 24h + 1s), "4:0@0 3:1@172800 0:1@8726400 ran@8726401");
  EXPECT_THROW(static_cast<void>(detail::place_of(*make_timer_manager("heap"), {})),
               std::logic_error);
}

TEST(Hierarchical, IsExactAtTheEdgeOfEveryLevelAndBeyondTheTop) {
  for (const std::string_view name : Geometry::preset_names()) {
    const Geometry geometry = Geometry::preset(name);
    const auto timers =
        make_timer_manager("hierarchical", {.clock = manual_time, .geometry = geometry});
    const Duration tick = timers->resolution();
    for (const Geometry::Level& level : geometry.levels()) {
      const Duration turn = level.interval * static_cast<int>(level.slots);
      for (const Duration delay : {turn, turn - tick, turn + tick, 3 * turn + 5 * tick, turn}) {
        EXPECT_EQ(lateness(*timers, delay).count(), 0) << name << ' ' << delay / tick;
      }
    }
  }
}

TEST(Linux, IsNeverEarlyAndLateByLessThanItsLevelsGranularity) {
  // The tenth round is beyond the top level, whose granularity then holds.
  for (std::int64_t step = 1, round = 0; round < 10; ++round, step *= 8) {
    for (const std::int64_t delay : {62 * step + 1, 63 * step, 63 * step + 1, 64 * step}) {
      const auto granularity =
          static_cast<std::int64_t>(linux_granularity(static_cast<std::uint64_t>(delay)));
      // The two ends of the range: due just at the start of a slot, and just after it.
      for (const std::int64_t past_start : {0, 1}) {
        const auto timers = make_timer_manager("linux", {.clock = manual_time});
        timers->advance_by(1ms * (granularity - delay % granularity + past_start));
        const std::int64_t late = lateness(*timers, 1ms * delay) / 1ms;
        EXPECT_EQ(late, past_start * (granularity - 1)) << "delay " << delay;
        EXPECT_LT(63 * late, 8 * delay);
      }
    }
  }
}

TEST(Linux, KeepsItsBoundWhenTheHostAdvancesLate) {
  static TimePoint reading;
  for (const Duration idle : {Duration{5ms}, Duration{70ms}, Duration{1h}, Duration{300h}}) {
    for (const std::int64_t delay : {1, 63, 64, 500, 30'000, 1'000'000'000, 2'000'000'000}) {
      reading = {};
      const auto timers = make_timer_manager("linux", {.clock = [] { return reading; }});
      reading += idle;
      const TimePoint deadline = reading + 1ms * delay;
      timers->schedule_at(deadline, [] {});
      while (timers->advance() == 0) {
        reading = timers->next_wakeup().value();
      }
      EXPECT_TRUE(reading >= deadline);
      EXPECT_LT((reading - deadline) / 1ms, linux_granularity(static_cast<std::uint64_t>(delay)));
    }
  }
}

// Each of these wake-ups is a scan of all the timers that are still beyond the top level.
TEST(Linux, TakesTimersFromBeyondItsTopLevelASlotAtATime) {
  const auto timers = make_timer_manager("linux", {.clock = manual_time});
  for (int index = 0; index < 1000; ++index) {
    timers->schedule_after(20 * 24h + 1ms * index, [] {});
  }
  int wakeups = 0;
  for (; !timers->empty(); ++wakeups) {
    timers->advance_to(timers->next_wakeup().value());
  }
  EXPECT_EQ(wakeups, 2);
}

// The model drives `linux` on manual time only, where its rings are never behind the clock.
TEST(Linux, KeepsItsBoundForManyTimersOnAClock) {
  static TimePoint reading;
  static TimePoint advanced_to;
  std::mt19937_64 random;
  const auto some_ticks = [&] { return random() % (std::uint64_t{2} << random() % 32); };
  reading = advanced_to = {};
  const auto timers = make_timer_manager("linux", {.clock = [] { return reading; }});
  const auto advance = [&] {
    timers->advance();
    advanced_to = reading;
  };
  int ran = 0;
  for (int index = 0; index < 5000; ++index) {
    const std::uint64_t delay = 1 + some_ticks();
    const TimePoint deadline = reading + 1ms * static_cast<std::int64_t>(delay);
    const TimePoint latest =
        deadline + 1ms * static_cast<std::int64_t>(linux_granularity(delay) - 1);
    timers->schedule_at(deadline, [&ran, deadline, latest] {
      ++ran;
      EXPECT_TRUE(reading >= deadline) << "early";
      EXPECT_TRUE(advanced_to < latest) << "the advance before this one had to run it";
    });
    reading += 1ms * static_cast<std::int64_t>(some_ticks() >> random() % 32);
    if (random() % 4 == 0) {
      advance();
    }
  }
  while (!timers->empty()) {
    reading = std::max(reading, timers->next_wakeup().value());
    advance();
  }
  EXPECT_EQ(ran, 5000);
}

TEST(LazyHeap, HoldsAtMostTwiceItsTimersAndSixtyFour) {
  detail::scheme::Manager<detail::scheme::LazyHeap> timers{{.clock = manual_time}};
  const auto within_bound = [&] { return timers.structure().entries() <= 2 * timers.size() + 64; };
  std::vector<TimerId> ids;
  ids.reserve(1000);
  for (int index = 0; index < 1000; ++index) {
    ids.push_back(timers.schedule_after(1h, [] {}));
  }
  // Each move leaves garbage that is later than every timer, and so never reaches the top.
  for (int round = 1; round <= 5; ++round) {
    for (std::size_t index = 0; index < ids.size(); ++index) {
      timers.reschedule_after(ids[index], 1h - 1min * round + 1ms * index);
      ASSERT_TRUE(within_bound());
    }
  }
  EXPECT_GT(timers.structure().entries(), timers.size() + 500) << "it is not lazy";
  while (timers.size() > 500) {
    timers.advance_to(timers.next_wakeup().value(), unlimited);
    ASSERT_TRUE(within_bound());
  }
  for (const TimerId id : ids) {
    timers.cancel(id);
    ASSERT_TRUE(within_bound());
  }
}

TEST(NodePool, RetiresANodeWhoseGenerationsAreUsedUp) {
  detail::scheme::NodePool<detail::scheme::Entry> pool;
  detail::scheme::Entry& node = pool.acquire();
  node.generation = UINT32_MAX - 3;
  const TimerId last = pool.issue(node);
  EXPECT_EQ(pool.find(last), &node);
  pool.revoke(node);
  pool.release(node);
  EXPECT_EQ(pool.find(last), nullptr);
  EXPECT_NE(&pool.acquire(), &node);
}

}  // namespace
}  // namespace tickwheel::test
