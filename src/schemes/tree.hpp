#pragma once

// tree, scheme 3: std::multimap, a red-black tree, which keeps equal ticks in the order inserted.
//
//   start O(log n)    stop O(1) amortised    tick O(1)    expiry O(1) amortised
//
// A timer keeps its tree node while it is outside the tree, so only a new peak allocates.

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>

#include "schemes/entry.hpp"

namespace tickwheel::detail::scheme {

class Tree {
 public:
  struct Node;
  using Map = std::multimap<Tick, Node*>;

  struct Node : Entry {
    Map::iterator position;  // while in the tree
    Map::node_type spare;    // while not
  };

  static void make_room(Node& node, std::size_t /*timers*/) {
    if (node.spare.empty()) {
      Map nursery;
      node.spare = nursery.extract(nursery.emplace(0, &node));
    }
  }

  void insert(Node& node, Tick /*now*/) noexcept {
    node.spare.key() = node.tick;
    // The hint makes a new latest timer O(1). Any other goes as near to it as it may: after its
    // equals.
    node.position = timers_.insert(timers_.end(), std::move(node.spare));
  }

  void erase(Node& node) noexcept { node.spare = timers_.extract(node.position); }

  [[nodiscard]] Tick next_stop(Tick /*now*/, Tick limit) const noexcept {
    return timers_.empty() ? limit : std::min(timers_.begin()->first, limit);
  }

  void expire(Tick now, List& due) noexcept {
    while (!timers_.empty() && timers_.begin()->first == now) {
      Node& node = *timers_.begin()->second;
      erase(node);
      due.push_back(node);
    }
  }

  template <class Visit>
  void visit_in_order(Visit visit) const {
    for (const auto& [tick, node] : timers_) {
      if (!visit(*node)) {
        return;
      }
    }
  }

 private:
  Map timers_;
};

}  // namespace tickwheel::detail::scheme
