#pragma once

// Timeouts that other threads schedule and cancel, on a loop that really sleeps and fires.

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#include "workloads/cell.hpp"
#include "workloads/contender.hpp"
#include "workloads/stopwatch.hpp"

namespace bench {

using SharedCount = std::atomic<std::uint64_t>;

/// A loop on a thread of its own, from construction until `stop`. Any thread starts and cancels
/// timers, which count their runs. `catch_up` returns when the loop has seen all earlier calls.
template <class L>
concept SharedLoop =
    std::constructible_from<L, SharedCount&> && std::constructible_from<typename L::Slot, L&> &&
    requires(L& loop, typename L::Slot& slot) {
      loop.start(slot, Millis{});
      loop.cancel(slot);
      loop.catch_up();
      loop.stop();
    };

/// One thread's work: timeouts of 30 to 60 s, each cancelled when `window - 1` more have been
/// started, and now and then a timer of 1 ms that is left to run.
template <SharedLoop L>
class Producer {
 public:
  static constexpr std::size_t pairs_per_run = 256;

  Producer(L& loop, std::size_t pairs, std::size_t window) : loop_(loop), pairs_(pairs) {
    while (timeouts_.size() != window) {
      const Millis delay = timeout(timeouts_.size());
      loop.start(timeouts_.emplace_back(loop), delay);
    }
    while (runners_.size() != pairs / pairs_per_run) {
      runners_.emplace_back(loop);
    }
  }

  std::size_t runs() const { return runners_.size(); }

  void work() {
    auto oldest = timeouts_.begin();
    for (std::size_t pair = 1; pair <= pairs_; ++pair) {
      loop_.cancel(*oldest);
      loop_.start(*oldest, timeout(pair));
      if (++oldest == timeouts_.end()) {
        oldest = timeouts_.begin();
      }
      if (pair % pairs_per_run == 0) {
        loop_.start(runners_[pair / pairs_per_run - 1], Millis{1});
      }
    }
  }

  void cancel_the_rest() {
    for (auto& slot : timeouts_) {
      loop_.cancel(slot);
    }
  }

 private:
  static Millis timeout(std::size_t number) { return Millis{30'000 + number * 7'919 % 30'000}; }

  L& loop_;
  std::size_t pairs_;
  std::deque<typename L::Slot> timeouts_;
  std::deque<typename L::Slot> runners_;
};

/// N is the number of producers. The figure is elapsed time over the pairs of all of them.
template <SharedLoop L, std::size_t window>
Result cross_thread(const Cell& cell) {
  if (cell.timers == 0 || cell.timers > 256) {
    throw std::invalid_argument("this workload takes 1 to 256 producers as its N");
  }
  const std::size_t pairs_each = cell.operations_or(1'000'000) / cell.timers;
  SharedCount fired{0};
  L loop{fired};
  std::deque<Producer<L>> producers;
  std::latch start{1};
  std::vector<std::jthread> threads;
  std::uint64_t due = 0;
  while (producers.size() != cell.timers) {
    Producer<L>& producer = producers.emplace_back(loop, pairs_each, window);
    due += producer.runs();
    threads.emplace_back([&start, &producer] {
      start.wait();
      producer.work();
    });
  }
  loop.catch_up();

  const Stopwatch stopwatch;
  start.count_down();
  threads.clear();
  loop.catch_up();
  const std::int64_t elapsed = stopwatch.nanoseconds();

  for (int waits = 0; fired < due && waits != 10'000; ++waits) {
    std::this_thread::sleep_for(Millis{1});
  }
  for (Producer<L>& producer : producers) {
    producer.cancel_the_rest();
  }
  loop.catch_up();
  loop.stop();
  check_fired(fired, due);
  return cost_per_operation(elapsed, pairs_each * cell.timers);
}

}  // namespace bench
