// Backoff, and Retry on top of it.

#include <limits>
#include <memory>
#include <set>
#include <stdexcept>

#include <tickwheel/patterns/retry.hpp>

#include "core/rig.hpp"

namespace tickwheel::test {
namespace {

Times first_delays(const Backoff& backoff, std::uint64_t stream = 0) {
  Times delays;
  for (std::uint64_t failures = 1; failures <= 5; ++failures) {
    delays.push_back(backoff.delay(failures, stream));
  }
  return delays;
}

TEST(BackoffDelay, GrowsByItsFactorUpToItsCap) {
  EXPECT_EQ(first_delays(Backoff{{.max_delay = 1s, .jitter = 0}}),
            (Times{100ms, 200ms, 400ms, 800ms, 1s}));
  EXPECT_EQ(first_delays(Backoff{{.first = 1s, .factor = 1.2, .jitter = 0}}),
            (Times{1s, 1200ms, 1440ms, 1728ms, 2'073'600us}));
  EXPECT_EQ(first_delays(Backoff{{.first = 1h, .jitter = 0}}), Times(5, 30s));
  EXPECT_EQ(Backoff{}.delay(0), 0s);
}

TEST(BackoffDelay, Saturates) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Backoff uncapped{{.first = 1ns, .max_delay = Duration::max(), .jitter = 0}};
  EXPECT_EQ(uncapped.delay(63), Duration{std::int64_t{1} << 62});
  EXPECT_EQ(uncapped.delay(64), Duration::max());
  EXPECT_EQ(uncapped.delay(UINT64_MAX), Duration::max());
  EXPECT_EQ((Backoff{{.factor = 1, .jitter = 0}}.delay(UINT64_MAX)), 100ms);
  EXPECT_EQ((Backoff{{.first = 0s, .factor = infinity}}.delay(9)), 0s);
  EXPECT_GE((Backoff{{.max_delay = Duration::max(), .jitter = 1}}.delay(999)), 0s);
}

// The values come from a separate implementation of the formula, in Python's exact integers.
TEST(BackoffDelay, ASeedGivesTheSameDelaysOnEveryPlatform) {
  const Backoff backoff{{.factor = 1.5, .seed = 42}};
  EXPECT_EQ(first_delays(backoff),
            (Times{62'921'756ns, 138'006'721ns, 193'657'373ns, 279'417'817ns, 496'623'614ns}));
  EXPECT_EQ(backoff.delay(1'000'000, 7), 27'481'572'774ns);
}

TEST(BackoffDelay, JitterFillsItsRangeEvenly) {
  const Backoff backoff{{.first = 1s, .jitter = 0.4, .seed = 1}};
  std::vector<int> tenths(10);
  for (std::uint64_t stream = 0; stream < 4000; ++stream) {
    ++tenths.at(static_cast<std::size_t>(backoff.delay(1, stream) / 100ms));
  }
  for (std::size_t tenth = 0; tenth < tenths.size(); ++tenth) {
    EXPECT_NEAR(tenths[tenth], tenth < 6 ? 0 : 1000, tenth < 6 ? 0 : 100);
  }
}

TEST(BackoffDelay, WithoutASeedNoTwoAreInStep) {
  std::set<Times> seen;
  for (int count = 0; count < 100; ++count) {
    EXPECT_TRUE(seen.insert(first_delays(Backoff{})).second);
  }
}

TEST(BackoffDelay, RefusesBadOptions) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  for (const BackoffOptions& options : std::vector<BackoffOptions>{{.first = -1ns},
                                                                   {.max_delay = -1ns},
                                                                   {.factor = 0.9},
                                                                   {.factor = nan},
                                                                   {.jitter = -0.1},
                                                                   {.jitter = 1.1},
                                                                   {.jitter = nan}}) {
    EXPECT_THROW(Backoff{options}, std::invalid_argument);
  }
}

using Results = std::vector<RetryResult>;

struct Retrying : ManualRig {
  void start(std::function<bool()> operation) {
    retry = std::make_unique<Retry>(wheel, options, std::move(operation), notes_result());
    retry->start();
  }

  void start_failing() {
    start([note = notes_time()] { return note(), false; });
  }

  // Leaves each attempt to the test, in `under_way`, and runs the first.
  void start_deferred(Wheel& host) {
    retry = std::make_unique<Retry>(
        host, options, [this](Retry::Attempt attempt) { under_way.push_back(std::move(attempt)); },
        notes_result());
    retry->start();
    host.advance_by(1ms);
  }

  std::function<void(RetryResult)> notes_result() {
    return [this, held = std::make_shared<Results*>(&results)](RetryResult result) {
      EXPECT_FALSE(retry->scheduled());
      if (const auto action = std::exchange(when_done, nullptr)) {
        action();
      }
      (*held)->push_back(result);
    };
  }

  RetryOptions options{.backoff = {.jitter = 0}, .max_attempts = 4};
  std::function<void()> when_done;
  std::vector<Retry::Attempt> under_way;
  Results results;
  std::unique_ptr<Retry> retry;
};

TEST_F(Retrying, StopsAtTheFirstSuccess) {
  start([&] { return retry->attempts() == 3; });
  EXPECT_EQ(retry->attempts(), 0U);
  EXPECT_EQ(wheel.advance_by(1h), 3U);
  EXPECT_EQ(results, Results{RetryResult::succeeded});
  EXPECT_TRUE(wheel.empty());
}

TEST_F(Retrying, GivesUpAfterTheLastAttemptWithoutWaiting) {
  start_failing();
  wheel.advance_by(701ms);
  EXPECT_EQ(times, (Times{1ms, 101ms, 301ms, 701ms}));
  EXPECT_EQ(results, Results{RetryResult::out_of_attempts});
}

TEST_F(Retrying, SchedulesNoAttemptPastMaxTimeWhichCountsFromEachStart) {
  options.max_attempts = unlimited;
  options.max_time = 301ms;
  start_failing();
  when_done = [&] { retry->start(); };
  wheel.advance_by(602ms);
  EXPECT_EQ(times, (Times{1ms, 101ms, 301ms, 302ms, 402ms, 602ms}));
  EXPECT_EQ(results, Results(2, RetryResult::out_of_time));
  EXPECT_EQ(retry->attempts(), 3U);
}

TEST_F(Retrying, TheDelayCountsFromTheFailureAndAnAttemptHasOneOutcome) {
  start_deferred(wheel);
  wheel.advance_by(1h);
  EXPECT_TRUE(retry->scheduled());
  EXPECT_TRUE(under_way.at(0).fail());
  EXPECT_FALSE(under_way.at(0).succeed());
  EXPECT_EQ(wheel.advance_by(99ms), 0U);
  EXPECT_EQ(wheel.advance_by(1ms), 1U);
  EXPECT_FALSE(under_way.at(0).succeed());
  EXPECT_TRUE(under_way.at(1).succeed());
  EXPECT_FALSE(under_way.at(1).fail());
  EXPECT_EQ(results, Results{RetryResult::succeeded});
}

TEST_F(Retrying, AnAttemptThatIsDroppedWithoutAnOutcomeIsNotRepeated) {
  start_deferred(wheel);
  under_way.clear();
  wheel.advance_by(1h);
  EXPECT_EQ(retry->attempts(), 1U);
  EXPECT_TRUE(results.empty());
  EXPECT_TRUE(retry->cancel());
}

TEST_F(Retrying, AnOutcomeThatComesTooLateIsIgnored) {
  std::unique_ptr<Wheel> host;
  const std::vector<std::function<void()>> endings{[&] { EXPECT_TRUE(retry->cancel()); },
                                                   [&] { retry->start(); }, [&] { retry.reset(); },
                                                   [&] { host->clear(); }, [&] { host.reset(); }};
  for (const auto& end : endings) {
    host = std::make_unique<Wheel>(WheelOptions{.clock = manual_time});
    start_deferred(*host);
    end();
    EXPECT_FALSE(under_way.back().fail() || under_way.back().succeed());
  }
  EXPECT_EQ(under_way.size(), endings.size());
  EXPECT_TRUE(results.empty());
}

TEST_F(Retrying, TheOperationMayCancelOrDestroyItOrThrow) {
  start([&] { return retry->cancel(); });
  EXPECT_EQ(wheel.advance_by(1h), 1U);
  start([this, held = std::make_shared<bool>(true)] { return retry.reset(), *held; });
  EXPECT_EQ(wheel.advance_by(1h), 1U);
  start([]() -> bool { throw std::runtime_error{"failed"}; });
  EXPECT_THROW(wheel.advance_by(1h), std::runtime_error);
  EXPECT_TRUE(wheel.empty());
  EXPECT_TRUE(results.empty());
}

TEST_F(Retrying, OnDoneMayDestroyIt) {
  start([] { return true; });
  when_done = [&] { retry.reset(); };
  wheel.advance_by(1h);
  start_deferred(wheel);
  when_done = [&] { retry.reset(); };
  EXPECT_TRUE(under_way.at(0).succeed());
  EXPECT_EQ(results, Results(2, RetryResult::succeeded));
}

TEST_F(Retrying, DestructorsOfCapturesMayStartIt) {
  Retry* self = nullptr;
  const auto restart = [&] {
    self->start();
    log.add('s');
  };
  {
    Retry dying{wheel,
                {},
                [last = OnRelease{restart}] { return true; },
                [last = OnRelease{restart}](RetryResult) {}};
    self = &dying;
  }
  EXPECT_EQ(log.take(), "ss");
  EXPECT_TRUE(wheel.empty());
}

TEST_F(Retrying, RefusesBadArguments) {
  EXPECT_THROW(start(nullptr), std::invalid_argument);
  options = {.max_attempts = 0};
  EXPECT_THROW(start_failing(), std::invalid_argument);
  options = {.max_time = -1s};
  EXPECT_THROW(start_failing(), std::invalid_argument);
}

}  // namespace
}  // namespace tickwheel::test
