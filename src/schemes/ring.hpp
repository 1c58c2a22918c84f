#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "schemes/entry.hpp"

namespace tickwheel::detail::scheme {

/// One wheel: a circle of lists, and a bitmap with which to skip the empty ones. A position is any
/// number, and stands for its remainder by the number of slots.
///
/// A timer leaves by unlinking itself, so a set bit means only that its slot may be occupied. A
/// slot whose bit is clear is never read, so a large ring costs no time to make.
class Ring {
 public:
  explicit Ring(std::size_t slots)
      : count_{slots},
        slots_{std::make_unique_for_overwrite<List[]>(slots)},
        bits_((slots + word_bits - 1) / word_bits) {}

  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(count_.divisor());
  }
  [[nodiscard]] std::size_t slot_of(std::uint64_t position) const noexcept {
    return static_cast<std::size_t>(position - count_.divide(position) * count_.divisor());
  }

  void push(std::uint64_t position, Link& link) noexcept {
    const std::size_t slot = slot_of(position);
    if (!marked(slot)) {
      slots_[slot].reset();
      flip(slot);
    }
    slots_[slot].push_back(link);
  }

  /// Appends a slot's timers to `destination`, without touching those in the middle.
  void drain(std::uint64_t position, List& destination) noexcept {
    const std::size_t slot = slot_of(position);
    if (marked(slot)) {
      flip(slot);
      if (!slots_[slot].empty()) {
        destination.append(*slots_[slot].next, *slots_[slot].prev);
      }
    }
  }

  /// How far it is from `position` to the next occupied slot: 1 to `reach`, or 0 if none is that
  /// near. The slot of `position` itself is a whole turn away.
  [[nodiscard]] std::size_t distance_to_next(std::uint64_t position, std::uint64_t reach) noexcept {
    const std::size_t from = slot_of(position);
    const auto end = static_cast<std::size_t>(from + 1 + std::min<std::uint64_t>(reach, size()));
    std::size_t found = first_occupied(from + 1, std::min(end, size()));
    if (found == size() && end > size()) {
      found += first_occupied(0, end - size());
    }
    return found < end ? found - from : 0;
  }

 private:
  static constexpr std::size_t word_bits = 64;

  [[nodiscard]] bool marked(std::size_t slot) const noexcept {
    return (bits_[slot / word_bits] >> slot % word_bits & 1U) != 0;
  }
  void flip(std::size_t slot) noexcept {
    bits_[slot / word_bits] ^= std::uint64_t{1} << slot % word_bits;
  }

  /// Within [slot, end); `end` if there is none.
  std::size_t first_occupied(std::size_t slot, std::size_t end) noexcept {
    while (slot < end) {
      const std::uint64_t ahead = bits_[slot / word_bits] >> slot % word_bits;
      if (ahead == 0) {
        slot += word_bits - slot % word_bits;
        continue;
      }
      slot += static_cast<std::size_t>(std::countr_zero(ahead));
      if (!slots_[slot].empty()) {
        break;
      }
      flip(slot);
    }
    return std::min(slot, end);
  }

  Divider count_;
  std::unique_ptr<List[]> slots_;
  std::vector<std::uint64_t> bits_;
};

}  // namespace tickwheel::detail::scheme
