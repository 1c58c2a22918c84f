#pragma once

// lazy-heap, scheme 3: a binary min-heap that leaves cancelled entries where they are.
//
//   start O(log n)    stop O(1) amortised    tick O(1) amortised    expiry O(log n)
//
// Garbage is dropped when it reaches the top. If it outnumbers the timers by more than `slack`, the
// heap is rebuilt in O(n). Only the entry lingers: a cancel releases the callback at once.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "schemes/entry.hpp"

namespace tickwheel::detail::scheme {

class LazyHeap {
 public:
  static constexpr std::size_t slack = 64;

  struct Node : Entry {
    std::uint64_t serial;  // of its one entry that is not garbage; 0 after a cancel
  };

  void make_room(Node& /*node*/, std::size_t timers) { make_room_in(items_, 2 * timers + slack); }

  void insert(Node& node, Tick /*now*/) noexcept {
    node.serial = ++serial_;
    items_.push_back({node.tick, node.serial, &node});
    std::push_heap(items_.begin(), items_.end(), std::greater{});
  }

  void erase(Node& node) noexcept {
    node.serial = 0;
    ++garbage_;
    bound_garbage();
  }

  [[nodiscard]] Tick next_stop(Tick /*now*/, Tick limit) noexcept {
    while (!items_.empty() && items_.front().garbage()) {
      pop();
      --garbage_;
    }
    return items_.empty() ? limit : std::min(items_.front().tick, limit);
  }

  void expire(Tick now, List& due) noexcept {
    while (!items_.empty() && items_.front().tick <= now) {
      if (items_.front().garbage()) {
        --garbage_;
      } else {
        due.push_back(*items_.front().node);
      }
      pop();
    }
    bound_garbage();
  }

  /// Timers and garbage together.
  [[nodiscard]] std::size_t entries() const noexcept { return items_.size(); }

 private:
  struct Item {
    Tick tick;
    std::uint64_t serial;  // also keeps the timers of one tick in order
    Node* node;

    [[nodiscard]] bool garbage() const noexcept { return node->serial != serial; }
    bool operator>(const Item& other) const noexcept {
      return tick != other.tick ? tick > other.tick : serial > other.serial;
    }
  };

  void pop() noexcept {
    std::pop_heap(items_.begin(), items_.end(), std::greater{});
    items_.pop_back();
  }

  void bound_garbage() noexcept {
    if (garbage_ > items_.size() - garbage_ + slack) {
      std::erase_if(items_, [](const Item& item) { return item.garbage(); });
      std::make_heap(items_.begin(), items_.end(), std::greater{});
      garbage_ = 0;
    }
  }

  std::vector<Item> items_;
  std::size_t garbage_ = 0;
  std::uint64_t serial_ = 0;
};

}  // namespace tickwheel::detail::scheme
