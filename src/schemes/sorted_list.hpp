#pragma once

// sorted-list, scheme 2: one list in order of ticks.
//
//   start O(n)    stop O(1)    tick O(1)    expiry O(1)
//
// The search starts from the late end, so a start is O(1) when all timers have the same delay.

#include <algorithm>

#include "schemes/entry.hpp"

namespace tickwheel::detail::scheme {

class SortedList {
 public:
  using Node = Entry;

  void insert(Node& node, Tick /*now*/) noexcept {
    Link* before = timers_.prev;
    while (before != &timers_ && tick_of(*before) > node.tick) {
      before = before->prev;
    }
    insert_after(*before, node);
  }

  static void erase(Node& node) noexcept { node.unlink(); }

  [[nodiscard]] Tick next_stop(Tick /*now*/, Tick limit) const noexcept {
    return std::min(earliest(), limit);
  }

  void expire(Tick now, List& due) noexcept {
    while (earliest() == now) {
      due.push_back(timers_.pop_front());
    }
  }

  [[nodiscard]] Tick earliest() const noexcept {
    return timers_.empty() ? no_tick : tick_of(*timers_.next);
  }

 private:
  Chain timers_;
};

}  // namespace tickwheel::detail::scheme
