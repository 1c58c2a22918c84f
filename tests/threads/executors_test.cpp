// Shared timers whose callbacks run on executors.

#include <deque>
#include <functional>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/allocation_probe.hpp"
#include "threads/rig.hpp"

namespace tickwheel::test {
namespace {

TEST_F(Shared, CancelPreventsAJobThatIsQueued) {
  const auto capture = std::make_shared<int>();
  const TimerId id = timers.schedule_at(at(1), [this, capture] { log.push_back(-1); }, later);
  jump_to(1);
  EXPECT_EQ(timers.cancel_and_wait(id), Cancel::prevented);
  EXPECT_EQ(capture.use_count(), 1);

  timers.schedule_at(at(2), note(2), later);  // in the same cell
  jump_to(2);
  jobs.at(0)();
  EXPECT_EQ(log, Numbers{});
  jobs.at(1)();
  jobs.at(1)();
  EXPECT_EQ(log, Numbers{2});
}

TEST_F(Shared, RescheduleTakesAQueuedJobBack) {
  const TimerId id = timers.schedule_at(at(1), note_time(), later);
  jump_to(1);
  EXPECT_TRUE(timers.reschedule_at(id, at(5)));
  run_jobs();
  walk_to(5);
  EXPECT_TRUE(timers.reschedule_at(id, at(9)));
  walk_to(9);
  jobs.at(0) = nullptr;  // dropping the outdated job loses nothing
  jobs.at(1)();
  EXPECT_EQ(log, Numbers{9});
  EXPECT_EQ(errors, Texts{});
}

TEST_F(Shared, ExecutorMayCallTheJobAtOnce) {
  TimerId id;
  const auto stop = [&] { log.push_back(timers.cancel_and_wait(id) == Cancel::running ? 1 : 0); };
  id = timers.schedule_every(1ms, stop, {}, [](Callback job) { job(); });
  walk_to(5);
  EXPECT_EQ(log, Numbers{1});
}

TEST_F(Shared, EachRefusedRunIsReportedOnce) {
  const Executor broken = [](Callback) { throw std::runtime_error("broken"); };
  const TimerId refused = timers.schedule_at(at(1), note(-1), broken);
  const TimerId dropped = timers.schedule_at(at(2), note(-1), [](Callback) {});
  const TimerId dropped_later = timers.schedule_at(at(3), note(-1), later);
  walk_to(3);
  jobs.clear();
  ASSERT_EQ(errors.size(), 3U);
  EXPECT_EQ(errors[0], "broken");
  EXPECT_NE(errors[1].find("without calling"), std::string::npos);
  EXPECT_EQ(errors[2], errors[1]);
  for (const TimerId id : {refused, dropped, dropped_later}) {
    EXPECT_EQ(timers.cancel_and_wait(id), Cancel::gone);
  }
  EXPECT_EQ(log, Numbers{});
}

TEST_F(Shared, PeriodicTimerSurvivesADroppedRun) {
  timers.schedule_every(10ms, note_time(), {}, later);
  walk_to(10);
  jobs.clear();
  walk_to(20);
  run_jobs();
  EXPECT_EQ(errors.size(), 1U);
  EXPECT_EQ(log, Numbers{20});
}

// Full executors

/// A user's own bounded queue.
struct Bounded {
  void post(Callback job) {
    if (queued.size() >= room) {
      ++refusals;
      throw std::length_error("full");
    }
    queued.push_back(std::move(job));
  }

  void operator()(Callback job) { post(std::move(job)); }

  /// Fresh each time, and of one type for all queues.
  auto executor() {
    return [this](Callback job) { post(std::move(job)); };
  }

  void run_one() {
    Callback job = std::move(queued.front());
    queued.pop_front();
    job();
  }

  std::size_t room = 0;
  int refusals = 0;
  std::deque<Callback> queued{};
};

Numbers count_to(std::size_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

class SharedFull : public Shared {
 protected:
  /// One job runs between two turns, so that there is often room for a newcomer to jump the line.
  void expect_order(Bounded& bounded, const std::function<Executor()>& executor) {
    bounded.room = 2;
    log.clear();
    for (int number = 0; number != 90; ++number) {
      timers.schedule_at(present + (1 + number / 3) * 1ms, note(number), executor());
    }
    for (int turn = 0; turn != 200; ++turn) {
      jump_to(elapsed() + 1);
      if (!bounded.queued.empty()) {
        bounded.run_one();
      }
    }
    EXPECT_EQ(log, count_to(90));
    EXPECT_EQ(errors, Texts{});
  }
};

TEST_F(SharedFull, JobsKeepTheirOrderHoweverTheExecutorIsPassed) {
  const auto bounded = std::make_shared<Bounded>();
  const Executor kept = [&, name = std::string(100, 'x')](Callback job) mutable {
    name.back() = 'y';
    bounded->post(std::move(job));
  };
  const std::function<void(Callback)> wrapped = kept;
  const Executor inner = bounded->executor();
  const std::vector<std::function<Executor()>> ways{
      [&] { return Executor{kept}; },
      [&] { return Executor{wrapped}; },
      [&] { return bounded->executor(); },
      [&] { return std::ref(*bounded); },
      [&] { return std::cref(wrapped); },
      [&] {
        return
            [bounded, one = 1](Callback job) { one == 1 ? bounded->post(std::move(job)) : void(); };
      },
      [&] { return [inner](Callback job) { inner(std::move(job)); }; },
  };
  for (const auto& way : ways) {
    SCOPED_TRACE(&way - ways.data());
    expect_order(*bounded, way);
  }
}

TEST_F(SharedFull, DelaysNoOtherExecutorOfTheSameType) {
  Bounded stuck;
  Bounded roomy{.room = 100};
  Bounded busy;
  for (int number = 0; number != 100; ++number) {
    timers.schedule_at(at(1), note(-1), stuck.executor());
    timers.schedule_at(at(1), note(number), roomy.executor());
  }
  jump_to(1);
  EXPECT_EQ(roomy.queued.size(), 100U);
  expect_order(busy, [&] { return busy.executor(); });
}

TEST_F(SharedFull, CostsAFewTriesHoweverManyWaitAndDrainsWithoutAPause) {
  constexpr int count = 20'000;
  Bounded bounded;
  for (int number = 0; number != count; ++number) {
    timers.schedule_at(at(1), note(number), bounded.executor());
  }
  EXPECT_LT(idle_until(1000), 150);
  EXPECT_LT(bounded.refusals, 120);

  bounded.room = 100;
  idle_until(1010);
  bounded.refusals = 0;
  for (; !bounded.queued.empty(); idle_until(1010)) {  // the clock stands still
    bounded.run_one();
  }
  EXPECT_EQ(log, count_to(count));
  EXPECT_LE(bounded.refusals, count / 50);
}

TEST_F(SharedFull, ManyExecutorsShareTheTriesAndEachGetsItsTurn) {
  std::vector<Bounded> all(1000);
  for (Bounded& bounded : all) {
    timers.schedule_at(at(1), note(0), bounded.executor());
  }
  idle_until(30);
  int refusals = 0;
  for (const Bounded& bounded : all) {
    refusals += bounded.refusals;
  }
  EXPECT_LT(refusals, 1000 + 35 * 16);
  all[777].room = 1;
  idle_until(100);
  EXPECT_EQ(all[777].queued.size(), 1U);
}

TEST_F(SharedFull, ALineThatMovesDoesNotWaitBehindStuckOnesOfItsType) {
  std::vector<Bounded> stuck(500);
  for (Bounded& bounded : stuck) {
    timers.schedule_at(at(1), note(-1), bounded.executor());
    timers.schedule_at(at(1), note(-1), bounded.executor());
  }
  Bounded busy;
  for (int number = 0; number != 100; ++number) {
    timers.schedule_at(at(1), note(number), busy.executor());
  }
  idle_until(2);
  busy.room = 2;
  for (std::size_t each = 0; each != stuck.size(); each += 2) {
    stuck[each].room = 1;  // these take a job and never start it
  }
  idle_until(100);
  for (; !busy.queued.empty(); idle_until(100)) {  // the clock stands still
    busy.run_one();
  }
  EXPECT_EQ(log, count_to(100));
  queue->shut_down();  // before the queued jobs are destroyed
}

TEST_F(SharedFull, FunctionsWithTargetsOfDifferentTypesDoNotTakeTurns) {
  using Function = std::function<void(Callback)>;
  std::vector<Bounded> stuck(1000);
  for (Bounded& bounded : stuck) {
    timers.schedule_at(at(1), note(-1), Function{bounded.executor()});
  }
  Bounded other;
  timers.schedule_at(at(1), note(0), Function{std::ref(other)});
  jump_to(1);
  other.room = 1;
  idle_until(2);
  EXPECT_EQ(other.queued.size(), 1U);
}

TEST_F(SharedFull, CancelAndRescheduleStayTruthful) {
  Bounded bounded;
  const auto capture = std::make_shared<int>();
  const TimerId cancelled =
      timers.schedule_at(at(1), [this, capture] { log.push_back(-1); }, bounded.executor());
  const TimerId moved = timers.schedule_at(at(1), note_time(), bounded.executor());
  timers.schedule_every(1ms, note(0), {}, bounded.executor());
  idle_until(20);
  EXPECT_EQ(timers.cancel(cancelled), Cancel::prevented);
  EXPECT_EQ(capture.use_count(), 1);
  EXPECT_TRUE(timers.reschedule_at(moved, at(50)));
  bounded.room = 10;
  idle_until(49);
  ASSERT_EQ(bounded.queued.size(), 1U);
  idle_until(50);
  bounded.run_one();
  bounded.run_one();
  EXPECT_EQ(log, (Numbers{0, 50}));
  EXPECT_EQ(errors, Texts{});
}

TEST_F(SharedFull, CancelledRunsDoNotPileUp) {
  Bounded stuck;
  const Executor executor = stuck.executor();
  timers.schedule_at(at(1), note(0), executor);
  jump_to(1);
  const std::size_t before = allocated_bytes();
  for (int round = 0; round != 5'000; ++round) {
    const TimerId id = timers.schedule_at(present, note(-1), executor);
    jump_to(elapsed() + 1);
    ASSERT_EQ(timers.cancel(id), Cancel::prevented);
  }
  EXPECT_LT(allocated_bytes(), before + 20'000);
}

TEST_F(SharedFull, ShutdownDropsWaitingRunsAndTheirExecutor) {
  const auto stuck = std::make_shared<Bounded>();
  const TimerId id =
      timers.schedule_at(at(1), note(-1), [stuck](Callback job) { stuck->post(std::move(job)); });
  jump_to(1);
  queue->shut_down();
  EXPECT_EQ(stuck.use_count(), 1);
  EXPECT_EQ(timers.cancel(id), Cancel::gone);
  EXPECT_EQ(errors, Texts{});
}

TEST_F(Shared, ExecutorThatBreaksWhileFullRefusesEachWaitingRun) {
  bool broken = false;
  const Executor executor = [&](Callback) {
    broken ? throw std::runtime_error("broken") : throw std::length_error("full");
  };
  timers.schedule_at(at(1), note(-1), executor);
  timers.schedule_at(at(1), note(-1), executor);
  idle_until(10);
  broken = true;
  idle_until(30);
  EXPECT_EQ(errors, (Texts{"broken", "broken"}));
  EXPECT_EQ(queue->prepare_to_sleep(present), TimePoint::max());
}

TEST(Executor, IsEmptyAndCopiesStateAsAFunctionDoes) {
  EXPECT_FALSE(Executor{std::function<void(Callback)>{}});
  EXPECT_TRUE(Executor{static_cast<void (*)(Callback)>(nullptr)} == nullptr);
  EXPECT_THROW(Executor{}([] {}), std::bad_function_call);
  Numbers seen;
  const Executor counting = [&seen, calls = 0](Callback) mutable { seen.push_back(++calls); };
  counting(nullptr);
  Executor{counting}(nullptr);
  counting(nullptr);
  EXPECT_EQ(seen, (Numbers{1, 2, 2}));
}

TEST(Executor, CallsTheOverloadThatAFunctionWould) {
  struct Overloaded {
    // NOLINTNEXTLINE(readability-make-member-function-const)
    void operator()(Callback /*job*/) { seen->emplace_back("plain"); }
    void operator()(Callback /*job*/) const { seen->emplace_back("const"); }
    Texts* seen;
  };
  Texts seen;
  Overloaded overloaded{&seen};
  Executor{overloaded}(nullptr);
  Executor{std::ref(overloaded)}(nullptr);
  Executor{std::cref(overloaded)}(nullptr);
  EXPECT_EQ(seen, (Texts{"plain", "plain", "const"}));
}

}  // namespace
}  // namespace tickwheel::test
