#pragma once

// heap, scheme 3: an array min-heap in which each timer knows its position.
//
//   start O(log n)    stop O(log n)    tick O(1)    expiry O(log n)
//
// The keys are in the array, so comparing follows no pointer, and four children to a parent halve
// the depth of a binary heap.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "schemes/entry.hpp"

namespace tickwheel::detail::scheme {

class Heap {
 public:
  struct Node : Entry {
    std::size_t position;
  };

  void make_room(Node& /*node*/, std::size_t timers) { make_room_in(items_, timers); }

  void insert(Node& node, Tick /*now*/) noexcept {
    items_.emplace_back();
    sift_up(items_.size() - 1, {node.tick, ++serial_, &node});
  }

  void erase(Node& node) noexcept {
    const Item last = items_.back();
    items_.pop_back();
    if (last.node != &node) {
      sift_up(sink_hole(node.position, last), last);
    }
  }

  [[nodiscard]] Tick next_stop(Tick /*now*/, Tick limit) const noexcept {
    return items_.empty() ? limit : std::min(items_.front().tick, limit);
  }

  void expire(Tick now, List& due) noexcept {
    while (!items_.empty() && items_.front().tick == now) {
      Node& node = *items_.front().node;
      erase(node);
      due.push_back(node);
    }
  }

 private:
  static constexpr std::size_t children = 4;

  struct Item {
    Tick tick;
    std::uint64_t serial;  // keeps the timers of one tick in order
    Node* node;

    bool operator<(const Item& other) const noexcept {
      return tick != other.tick ? tick < other.tick : serial < other.serial;
    }
  };

  void put(std::size_t position, const Item& item) noexcept {
    items_[position] = item;
    item.node->position = position;
  }

  void sift_up(std::size_t hole, const Item& item) noexcept {
    while (hole != 0 && item < items_[(hole - 1) / children]) {
      const std::size_t parent = (hole - 1) / children;
      put(hole, items_[parent]);
      hole = parent;
    }
    put(hole, item);
  }

  /// Moves the hole down until no child is before `item`.
  std::size_t sink_hole(std::size_t hole, const Item& item) noexcept {
    for (std::size_t first = hole * children + 1; first < items_.size();
         first = hole * children + 1) {
      const Item* least = std::min_element(
          &items_[first], items_.data() + std::min(first + children, items_.size()));
      if (item < *least) {
        break;
      }
      put(hole, *least);
      hole = static_cast<std::size_t>(least - items_.data());
    }
    return hole;
  }

  std::vector<Item> items_;
  std::uint64_t serial_ = 0;
};

}  // namespace tickwheel::detail::scheme
