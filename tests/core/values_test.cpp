// The small value types, and the refusals of guarantee 13 of docs/guarantees.md.
#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <ratio>
#include <stdexcept>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <unordered_set>

#include "core/rig.hpp"

namespace tickwheel::test {
namespace {

static_assert(sizeof(TimerId) == 8 && std::is_trivially_copyable_v<TimerId>);
static_assert(!std::is_copy_constructible_v<Wheel> && !std::is_move_constructible_v<Wheel>);
static_assert(!std::is_copy_constructible_v<Timer> && !std::is_move_constructible_v<Timer>);
static_assert(!std::is_copy_constructible_v<Callback>);
static_assert(std::is_nothrow_move_constructible_v<Callback>);
static_assert(!std::is_convertible_v<int, Callback>);
static_assert(!std::is_convertible_v<int, Delay>, "a bare number has no unit");

template <class Rep, class Period = std::ratio<1>>
std::int64_t nanoseconds_of(Rep count) {
  return Delay{std::chrono::duration<Rep, Period>{count}}.duration().count();
}

constexpr std::int64_t longest = Duration::max().count();

/// Passes if `action` throws exactly an `Error` whose message has `words` in it.
template <class Error, class Action>
testing::AssertionResult refuses(std::string_view words, Action action) {
  try {
    action();
  } catch (const std::exception& error) {
    if (typeid(error) == typeid(Error) &&
        std::string_view{error.what()}.find(words) != words.npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << typeid(error).name() << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

TEST(DelayValue, IsExactWhereItCanBe) {
  EXPECT_EQ(nanoseconds_of(3), 3'000'000'000);
  EXPECT_EQ(nanoseconds_of(-3), -3'000'000'000);
  EXPECT_EQ(nanoseconds_of(0.25), 250'000'000);
  EXPECT_EQ((nanoseconds_of<std::int8_t, std::ratio<3600>>(100)), 360'000'000'000'000);
  EXPECT_EQ((nanoseconds_of<std::int64_t, std::nano>(longest - 1)), longest - 1);
  EXPECT_EQ(nanoseconds_of(std::int64_t{9'223'372'036}), 9'223'372'036'000'000'000);
}

TEST(DelayValue, RoundsUp) {
  EXPECT_EQ((nanoseconds_of<int, std::pico>(1)), 1);
  EXPECT_EQ((nanoseconds_of<int, std::pico>(1000)), 1);
  EXPECT_EQ((nanoseconds_of<int, std::pico>(1001)), 2);
  EXPECT_EQ((nanoseconds_of<int, std::pico>(-1999)), -1);
  EXPECT_EQ((nanoseconds_of<int, std::ratio<1, 3>>(1)), 333'333'334);
  EXPECT_EQ((nanoseconds_of<double, std::nano>(1.25)), 2);
  EXPECT_EQ(nanoseconds_of(1e-300), 1);
}

// Each of these overflows if it is multiplied before it is divided.
TEST(DelayValue, AddsNothingForTheErrorOfADecimalFraction) {
  for (std::int64_t milliseconds = 0; milliseconds <= 10'000; ++milliseconds) {
    ASSERT_EQ(nanoseconds_of(static_cast<double>(milliseconds) / 1000), milliseconds * 1'000'000);
    ASSERT_EQ(nanoseconds_of(static_cast<long double>(milliseconds) / 1000),
              milliseconds * 1'000'000);
  }
}

TEST(DelayValue, KeepsLargeCountsOfOddUnits) {
  EXPECT_EQ((nanoseconds_of<std::int64_t, std::ratio<1, 3>>(27'000'000'001)),
            9'000'000'000'333'333'334);
  EXPECT_EQ((nanoseconds_of<std::uint64_t, std::pico>(UINT64_MAX)), 18'446'744'073'709'552);
}

TEST(DelayValue, Saturates) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(Delay{std::chrono::hours::max()}.duration(), Duration::max());
  EXPECT_EQ(Delay{std::chrono::hours::min()}.duration(), Duration::min());
  EXPECT_EQ(nanoseconds_of(std::int64_t{9'223'372'037}), longest);
  EXPECT_EQ((nanoseconds_of<std::uint64_t, std::nano>(UINT64_MAX)), longest);
  EXPECT_EQ((nanoseconds_of<double, std::nano>(0x1p63)), longest);
  EXPECT_EQ(nanoseconds_of(1e30F), longest);
  EXPECT_EQ(nanoseconds_of(infinity), longest);
  EXPECT_EQ(nanoseconds_of(-infinity), Duration::min().count());
}

TEST(DelayValue, RefusesNaN) {
  EXPECT_TRUE(refuses<std::invalid_argument>(
      "not a number", [] { nanoseconds_of(std::numeric_limits<double>::quiet_NaN()); }));
}

TEST(ClockValue, ComesFromAFunctionWithOrWithoutAContext) {
  const Wheel plain{{.clock = +[] { return at(42ms); }}};
  EXPECT_EQ(plain.now(), at(42ms));
  FakeClock time{at(7ms)};
  const Wheel with_context{{.clock = time.clock()}};
  time.reading = at(9ms);
  EXPECT_EQ(with_context.now(), at(9ms));
}

TEST(ClockValue, IsTheSteadyClockByDefault) {
  const TimePoint before = std::chrono::steady_clock::now();
  const TimePoint now = Wheel{}.now();
  EXPECT_LE(before, now);
  EXPECT_LE(now, std::chrono::steady_clock::now());
}

TEST(ClockValue, RefusesNull) {
  TimePoint (*const plain)() = nullptr;
  TimePoint (*const with_context)(void*) = nullptr;
  EXPECT_TRUE(refuses<std::invalid_argument>("null", [&] { return Clock{plain}; }));
  EXPECT_TRUE(refuses<std::invalid_argument>("null", [&] { return Clock{with_context, nullptr}; }));
}

// A user's names and types that the library's templates must not trip over.
template <class Anything>
bool is_empty(const Anything&) {
  return true;
}

struct Job {
  explicit Job(Callback work) : callback{std::move(work)} {}
  void operator()() { callback(); }
  Callback callback;
};

TEST(CallbackValue, CanBeWrappedInACallableOfTheUsers) {
  int runs = 0;
  std::tuple<Callback> tuple{[&] { ++runs; }};
  std::tuple<Callback> moved = std::move(tuple);
  Job job{std::move(std::get<0>(moved))};
  ASSERT_TRUE(is_empty(job));

  Wheel wheel{{.clock = manual_time}};
  wheel.schedule_after(1ms, std::move(job));
  wheel.advance_by(1ms);
  EXPECT_EQ(runs, 1);
}

TEST(MaxTimers, HoldsWhenCopyingTheCallableSchedulesToo) {
  struct Meddler {
    explicit Meddler(Wheel& target) : wheel{&target} {}
    Meddler(const Meddler& other) : wheel{other.wheel} {
      wheel->schedule_after(1s, [] {});
    }
    void operator()() const {}
    Wheel* wheel;
  };
  Wheel wheel{{.clock = manual_time, .max_timers = 1}};
  const Meddler meddler{wheel};
  EXPECT_THROW(wheel.schedule_after(1s, meddler), std::length_error);
  EXPECT_EQ(wheel.size(), 1U);
}

TEST(CallbackValue, HoldsMoveOnlyCallablesOfAnySize) {
  int sum = 0;
  Callback small = [&sum, term = std::make_unique<int>(1)] { sum += *term; };
  Callback large = [&sum, term = std::make_unique<int>(10), more = std::array<int, 50>{100}] {
    sum += *term + more[0];
  };
  std::swap(small, large);
  small();
  EXPECT_EQ(sum, 110);
  large();
  EXPECT_EQ(sum, 111);
}

TEST(CallbackValue, ReleasesItsCapturesOnceWhenReplacedOrDestroyed) {
  const auto first = std::make_shared<int>();
  const auto second = std::make_shared<int>();
  {
    Callback callback = [first] {};
    callback = [second, also = second] {};
    EXPECT_EQ(first.use_count(), 1);
    const Callback moved = std::move(callback);
    EXPECT_EQ(second.use_count(), 3);
  }
  EXPECT_EQ(second.use_count(), 1);
}

TEST(CallbackValue, MovesAnInlineCallableByItsConstructor) {
  struct KnowsItsPlace {
    KnowsItsPlace() = default;
    KnowsItsPlace(KnowsItsPlace&&) noexcept {}
    void operator()() const { EXPECT_EQ(place, this); }
    const KnowsItsPlace* place = this;
  };
  Callback callback = KnowsItsPlace{};
  Wheel wheel{{.clock = manual_time}};
  wheel.schedule_after(1ms, std::move(callback));
  Timer timer{wheel, KnowsItsPlace{}};
  timer.start_every(1ms);
  EXPECT_EQ(wheel.advance_by(2ms), 3U);
}

TEST(CallbackValue, AlignsAnOverAlignedCallable) {
  struct alignas(128) Aligned {
    void operator()() { *address = reinterpret_cast<std::uintptr_t>(this); }
    std::uintptr_t* address;
  };
  std::uintptr_t address = 1;
  Callback callback = Aligned{&address};
  callback();
  EXPECT_EQ(address % alignof(Aligned), 0U);
}

TEST(CallbackValue, MayBeEmptyButNotCalledThen) {
  EXPECT_FALSE(Callback{});
  EXPECT_FALSE(Callback{nullptr});
  EXPECT_TRUE(Callback{[] {}});
  EXPECT_TRUE(refuses<std::logic_error>("empty", [] { Callback{}(); }));
}

using TimerIdValue = ManualRig;

TEST_F(TimerIdValue, IsAHashKeyAndDiffersFromEveryEarlierOne) {
  std::unordered_set<TimerId> ids{TimerId{}};
  for (int n = 0; n < 1000; ++n) {
    const TimerId id = wheel.schedule_after(1ms, [] {});
    EXPECT_TRUE(ids.insert(id).second);
    EXPECT_TRUE(ids.contains(id));
    wheel.cancel(id);
  }
}

TEST_F(TimerIdValue, TheDefaultNamesNoTimer) {
  EXPECT_FALSE(wheel.cancel(TimerId{}));
  wheel.schedule_after(1ms, [] {});
  EXPECT_FALSE(wheel.cancel(TimerId{}));
  EXPECT_FALSE(wheel.reschedule_at(TimerId{}, at(1h)));
  EXPECT_EQ(wheel.deadline(TimerId{}), std::nullopt);
}

using Refusal = ManualRig;

TEST_F(Refusal, OfAResolutionThatIsNotPositive) {
  EXPECT_TRUE(refuses<std::invalid_argument>("resolution", [] { Wheel{{.resolution = 0ns}}; }));
  EXPECT_TRUE(refuses<std::invalid_argument>("resolution", [] { Wheel{{.resolution = -1ms}}; }));
}

TEST_F(Refusal, OfAPeriodBelowTheResolution) {
  Timer timer{wheel, [] {}};
  timer.start(5ms);
  for (const Duration period : Times{1ms - 1ns, 0ms, -1h}) {
    EXPECT_TRUE(
        refuses<std::invalid_argument>("period", [&] { wheel.schedule_every(period, [] {}); }));
    EXPECT_TRUE(refuses<std::invalid_argument>("period", [&] { timer.start_every(period); }));
  }
  EXPECT_EQ(timer.deadline(), at(5ms));
  EXPECT_EQ(wheel.advance_by(1s), 1U);
}

TEST_F(Refusal, OfAnUnknownPolicy) {
  const PeriodicOptions options{.missed = static_cast<Missed>(3)};
  EXPECT_TRUE(
      refuses<std::invalid_argument>("policy", [&] { wheel.schedule_every(1ms, [] {}, options); }));
}

TEST_F(Refusal, OfAnEmptyCallable) {
  const auto expect_refused = [&](auto make) {
    using Error = std::invalid_argument;
    EXPECT_TRUE(refuses<Error>("empty", [&] { wheel.schedule_after(1ms, make()); }));
    EXPECT_TRUE(refuses<Error>("empty", [&] { wheel.schedule_at(at(1ms), make()); }));
    EXPECT_TRUE(refuses<Error>("empty", [&] { wheel.schedule_every(1ms, make()); }));
    EXPECT_TRUE(refuses<Error>("empty", [&] { const Timer timer{wheel, make()}; }));
  };
  expect_refused([] { return Callback{}; });
  expect_refused([] { return std::function<void()>{}; });
  expect_refused([] { return static_cast<void (*)()>(nullptr); });
  EXPECT_TRUE(wheel.empty());
}

TEST_F(Refusal, OfASecondHookKeepsTheFirst) {
  wheel.on_wakeup_change(log.adds('A'));
  EXPECT_TRUE(refuses<std::logic_error>("hook", [&] { wheel.on_wakeup_change(log.adds('B')); }));
  wheel.schedule_after(1ms, [] {});
  EXPECT_EQ(log.take(), "A");
}

TEST_F(Refusal, OfANestedAdvanceLeavesThroughTheOuterOne) {
  wheel.schedule_after(1ms, [&] { wheel.advance(); });
  wheel.schedule_after(1ms, log.adds('B'));
  EXPECT_TRUE(refuses<std::logic_error>("advance", [&] { wheel.advance_by(1ms); }));
  EXPECT_EQ(wheel.advance(), 1U);
}

TEST_F(Refusal, OfAdvanceByWithAClock) {
  EXPECT_TRUE(refuses<std::logic_error>("advance_by", [] { Wheel{}.advance_by(1ms); }));
}

struct TwoIdsAtMost : testing::Test {
  testing::AssertionResult full() {
    return refuses<std::length_error>("max_timers", [&] { wheel.schedule_after(1ms, [] {}); });
  }
  Wheel wheel{{.clock = manual_time, .max_timers = 2}};
};

TEST_F(TwoIdsAtMost, TheThirdIsRefusedUntilOneIsGone) {
  const TimerId id = wheel.schedule_after(1h, [] {});
  wheel.schedule_every(1h, [] {});
  EXPECT_TRUE(full());
  EXPECT_EQ(wheel.size(), 2U);
  wheel.cancel(id);
  wheel.schedule_after(1h, [] {});
  EXPECT_TRUE(full());
}

TEST_F(TwoIdsAtMost, TimersAndARunningOneShotDoNotCount) {
  Timer timer{wheel, [] {}};
  timer.start(1h);
  wheel.schedule_after(1h, [] {});
  wheel.schedule_after(1ms, [&] { wheel.schedule_after(1h, [] {}); });
  wheel.advance_by(1ms);
  EXPECT_EQ(wheel.size(), 3U);
  EXPECT_TRUE(full());
}

TEST_F(TwoIdsAtMost, ARefusedCallableStaysWithItsOwner) {
  wheel.schedule_after(1h, [] {});
  wheel.schedule_after(1h, [] {});
  const auto shared = std::make_shared<int>();
  const auto callable = [shared] {};
  EXPECT_THROW(wheel.schedule_after(1h, callable), std::length_error);
  EXPECT_EQ(shared.use_count(), 2);
}

TEST_F(TwoIdsAtMost, ReserveIsRefusedPastTheLimit) {
  wheel.reserve(2);
  EXPECT_TRUE(refuses<std::length_error>("max_timers", [&] { wheel.reserve(3); }));
  Wheel clamped{{.max_timers = unlimited}};
  EXPECT_TRUE(refuses<std::length_error>("max_timers", [&] { clamped.reserve(1U << 29U); }));
}

}  // namespace
}  // namespace tickwheel::test
