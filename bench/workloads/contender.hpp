#pragma once

// What a timer structure must offer to be measured. The workloads are templates over these
// concepts, so that no timed loop makes a call that the contender would not make by itself.

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>

namespace bench {

/// One tick is one millisecond.
using Millis = std::chrono::milliseconds;

/// The callback of every contender. C libraries carry `fired` in their user-data pointer.
struct Count {
  std::uint64_t* fired;
  void operator()() const noexcept { ++*fired; }
};

/// What a contender is told when it is constructed, before any timing starts.
struct Setup {
  /// The workload names its timers 0 to `timers - 1`.
  std::size_t timers = 0;
  /// An upper bound on starts and refreshes, for structures that keep cancelled entries.
  std::size_t starts = 0;
  /// The delay of every timer, or zero if delays differ.
  Millis shared_delay{};
  /// The size of the object that holds each timer or id, or zero to pack them tightly.
  std::size_t owner_bytes = 0;
  /// Whether to allocate and touch all internal storage now.
  bool preallocate = true;
  bool real_clock = false;
  Count callback{};
};

/// `start` is called on an unscheduled timer, `cancel` on a scheduled one. `tick` moves virtual
/// time by 1 ms (a real clock moves by itself) and runs what is due.
template <class C>
concept Contender = std::constructible_from<C, const Setup&> &&
                    requires(C contender, std::size_t timer, Millis delay) {
                      contender.start(timer, delay);
                      contender.cancel(timer);
                      contender.tick();
                    };

/// `refresh` makes a timer due `delay` from now, scheduled or not. `delay` is the shared delay.
template <class C>
concept Refreshing = Contender<C> && requires(C contender, std::size_t timer, Millis delay) {
  contender.refresh(timer, delay);
};

template <class C>
concept Repeating = Contender<C> && requires(C contender, std::size_t timer, Millis period) {
  contender.start_every(timer, period);
};

/// `tick` may stop early; `resume` goes on with the same tick while `unfinished` is true.
template <class C>
concept Budgeted = Contender<C> && requires(C contender) {
  { contender.unfinished() } -> std::same_as<bool>;
  contender.resume();
};

/// `slots()` is the storage on the caller's side (see Slots). `slots_hold_ids` is true where that
/// is only the benchmark's note of each timer's id, and not the timer itself.
template <class C>
concept Sized = Contender<C> && requires(const C contender) {
  { contender.slots().bytes() } -> std::same_as<std::size_t>;
  { C::slots_hold_ids } -> std::convertible_to<bool>;
};

}  // namespace bench
