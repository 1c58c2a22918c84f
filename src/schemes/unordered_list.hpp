#pragma once

// unordered-list, scheme 1: every tick that is entered looks at every timer.
//
//   start O(1)    stop O(1)    tick O(n)    expiry O(1)
//
// Each scan notes the earliest tick that it saw, so a jump costs a scan for each tick with timers,
// not for each tick. The wheels use this list too: as a hashed slot, and for what is out of reach.

#include <algorithm>
#include <utility>

#include "schemes/entry.hpp"

namespace tickwheel::detail::scheme {

class UnorderedList {
 public:
  using Node = Entry;

  void insert(Node& node, Tick /*now*/) noexcept {
    earliest_ = std::min(earliest(), node.tick);
    timers_.push_back(node);
  }

  static void erase(Node& node) noexcept { node.unlink(); }

  [[nodiscard]] Tick next_stop(Tick /*now*/, Tick limit) const noexcept {
    return std::min(earliest(), limit);
  }

  void expire(Tick now, List& due) noexcept {
    take_if([now](Tick tick) { return tick == now; }, [&](Node& node) { due.push_back(node); });
  }

  /// No timer is earlier, but the one that was this early may have been cancelled.
  [[nodiscard]] Tick earliest() const noexcept { return timers_.empty() ? no_tick : earliest_; }

  /// Hands over, oldest first, the timers whose ticks are `wanted`.
  template <class Wanted, class Take>
  void take_if(Wanted wanted, Take take) noexcept {
    Tick earliest_left = no_tick;
    for (Link* link = timers_.next; link != &timers_;) {
      Node& node = as_entry(*std::exchange(link, link->next));
      if (wanted(node.tick)) {
        node.unlink();
        take(node);
      } else {
        earliest_left = std::min(earliest_left, node.tick);
      }
    }
    earliest_ = earliest_left;
  }

 private:
  Chain timers_;
  Tick earliest_ = no_tick;
};

}  // namespace tickwheel::detail::scheme
