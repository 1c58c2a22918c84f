#pragma once

// skip-list, scheme 3: a sorted list under express lanes, each with a quarter of the timers of the
// one below.
//
//   start O(log n) expected    stop O(1) expected    tick O(1)    expiry O(1) expected
//
// Every lane is linked both ways, so a stop needs no search. A node draws its height once, and
// three nodes in four have no lane and so no allocation.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <random>

#include "schemes/entry.hpp"

namespace tickwheel::detail::scheme {

class SkipList {
 public:
  struct Node;
  struct Lane {
    Node* next;  // null at the end
    Node* prev;
  };
  struct Node : Entry {
    std::unique_ptr<Lane[]> lanes;
    unsigned height;  // the number of lanes
    bool drawn;
  };

  SkipList() { head_.lanes = std::make_unique<Lane[]>(most_lanes); }

  void make_room(Node& node, std::size_t /*timers*/) {
    if (!node.drawn) {
      const auto height = static_cast<unsigned>(std::countr_zero(random_()) / 2);
      node.lanes = height == 0 ? nullptr : std::make_unique<Lane[]>(height);
      node.height = height;
      node.drawn = true;
      head_.height = std::max(head_.height, height);
    }
  }

  void insert(Node& node, Tick /*now*/) noexcept {
    Node* before = &head_;
    for (unsigned lane = head_.height; lane-- > 0;) {
      Node* after = before->lanes[lane].next;
      while (after != nullptr && after->tick <= node.tick) {
        before = after;
        after = after->lanes[lane].next;
      }
      if (lane < node.height) {
        join(lane, *before, &node);
        join(lane, node, after);
      }
    }
    Link* position = before == &head_ ? static_cast<Link*>(&timers_) : before;
    while (position->next != &timers_ && tick_of(*position->next) <= node.tick) {
      position = position->next;
    }
    insert_after(*position, node);
  }

  static void erase(Node& node) noexcept {
    for (unsigned lane = 0; lane < node.height; ++lane) {
      join(lane, *node.lanes[lane].prev, node.lanes[lane].next);
    }
    node.unlink();
  }

  [[nodiscard]] Tick next_stop(Tick /*now*/, Tick limit) const noexcept {
    return timers_.empty() ? limit : std::min(tick_of(*timers_.next), limit);
  }

  void expire(Tick now, List& due) noexcept {
    while (!timers_.empty() && tick_of(*timers_.next) == now) {
      Node& node = static_cast<Node&>(*timers_.next);
      erase(node);
      due.push_back(node);
    }
  }

  template <class Visit>
  void visit_in_order(Visit visit) const {
    Link* link = timers_.next;
    while (link != &timers_ && visit(as_entry(*link))) {
      link = link->next;
    }
  }

 private:
  /// The generator gives 1 to 2^31 - 2, so at most 30 trailing zeros.
  static constexpr unsigned most_lanes = 15;

  static void join(unsigned lane, Node& before, Node* after) noexcept {
    before.lanes[lane].next = after;
    if (after != nullptr) {
      after->lanes[lane].prev = &before;
    }
  }

  Chain timers_;
  Node head_{};
  std::minstd_rand random_;
};

}  // namespace tickwheel::detail::scheme
