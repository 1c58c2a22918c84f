#pragma once

#include <tickwheel/core/options.hpp>

#include <cstdint>

#include "shard.hpp"

namespace tickwheel::detail {

/// Where a shared timer is in its life.
///
///     vacant -> armed -> (sent ->) running -> vacant, or armed again if it is periodic
///
/// A cancel takes `armed` and `sent` to `vacant`; a reschedule takes `sent` back to `armed`. A
/// timer is `sent` both in its executor's queue and while it waits for room there.
enum class Phase : std::uint64_t { vacant, armed, sent, running };

/// Everything that threads race for about one timer, in one word, so that one compare-and-swap
/// decides each race. tests/threads/spin has a model of every transition.
class State {
 public:
  using Bits = std::uint64_t;

  /// The wheel has yet to hear of a change. Only the host clears this, and it lasts from
  /// one generation to the next: a cell can be used again without waiting for the wheel.
  static constexpr Bits queued = 1U << 2;
  /// One thread is at work on the cell. If the timer is cancelled meanwhile, that thread ends it.
  static constexpr Bits held = 1U << 3;
  /// The holder is replacing the deadline, so the old one must not fire.
  static constexpr Bits moving = 1U << 4;
  /// It was rescheduled during this run, so the next deadline is set already.
  static constexpr Bits moved = 1U << 5;
  /// It was cancelled while running or held.
  static constexpr Bits stopped = 1U << 6;
  /// A thread is waiting for this generation to end.
  static constexpr Bits awaited = 1U << 7;
  static constexpr Bits has_executor = 1U << 8;
  /// Two bits: 0 for a one-shot timer, or else 1 + its `Missed`.
  static constexpr Bits periodic = 3U << 9;

  static constexpr Bits periodic_with(Missed missed) noexcept {
    return (1 + static_cast<Bits>(missed)) * one_policy;
  }
  /// Names the shard whose free list the cell returns to.
  static constexpr Bits at_home_in(std::uint32_t shard) noexcept { return shard * one_shard; }

  /// An id is a generation above an index of this many bits.
  static constexpr unsigned index_bits = 28;
  static constexpr unsigned generation_bits = 64 - index_bits;
  static constexpr Bits last_generation = ~Bits{0} >> index_bits;

  State() = default;
  /// Vacant.
  explicit constexpr State(Bits generation) noexcept : bits_{generation << index_bits} {}

  friend bool operator==(State, State) = default;

  [[nodiscard]] Bits generation() const noexcept { return bits_ >> index_bits; }
  [[nodiscard]] Phase phase() const noexcept { return static_cast<Phase>(bits_ & phase_mask); }
  [[nodiscard]] Missed missed() const noexcept {
    return static_cast<Missed>((bits_ & periodic) / one_policy - 1);
  }
  [[nodiscard]] std::uint32_t home() const noexcept {
    return static_cast<std::uint32_t>(bits_ / one_shard % shard_count);
  }
  /// Tells a timer's present job from one that was sent before a reschedule. If it wraps, the old
  /// job stands in for the new one, which is due and has the same executor.
  [[nodiscard]] Bits round() const noexcept { return bits_ & round_mask; }
  [[nodiscard]] bool any(Bits flags) const noexcept { return (bits_ & flags) != 0; }

  [[nodiscard]] bool lives_as(Bits wanted_generation) const noexcept {
    return generation() == wanted_generation && phase() != Phase::vacant;
  }
  /// Whether some thread has it, and would have to end it. Only such a timer is ever `stopped`.
  [[nodiscard]] bool is_busy() const noexcept { return phase() == Phase::running || any(held); }
  [[nodiscard]] bool belongs_in_wheel() const noexcept {
    return phase() == Phase::armed && !any(stopped);
  }

  [[nodiscard]] State with(Bits flags) const noexcept { return from(bits_ | flags); }
  [[nodiscard]] State without(Bits flags) const noexcept { return from(bits_ & ~flags); }
  [[nodiscard]] State in(Phase next) const noexcept {
    return without(phase_mask).with(static_cast<Bits>(next));
  }
  [[nodiscard]] State next_round() const noexcept {
    return without(round_mask).with((bits_ + one_round) & round_mask);
  }

  /// The next generation, or 0 after the last. The wheel must be told if it may hold the timer.
  [[nodiscard]] State vacated() const noexcept {
    return State{generation() + 1}.with(phase() == Phase::armed ? queued : bits_ & queued);
  }

 private:
  static constexpr Bits phase_mask = 0b11;
  static constexpr Bits one_policy = 1U << 9;
  static constexpr Bits one_shard = 1U << 11;
  static constexpr Bits one_round = one_shard * shard_count;
  static constexpr Bits round_mask = (Bits{1} << index_bits) - one_round;

  static State from(Bits bits) noexcept {
    State state;
    state.bits_ = bits;
    return state;
  }

  Bits bits_ = 0;
};

}  // namespace tickwheel::detail
