#pragma once

#include <tickwheel/core/detail/error.hpp>
#include <tickwheel/core/detail/issuer.hpp>
#include <tickwheel/core/timer_id.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "schemes/entry.hpp"

namespace tickwheel::detail::scheme {

/// Nodes and their ids. A node goes acquire, issue, revoke, release, and never moves. Memory is
/// kept for reuse until the pool is destroyed.
template <class Node>
class NodePool {
 public:
  [[nodiscard]] Node& acquire() {
    if (free_ == nullptr) {
      grow();
    }
    return static_cast<Node&>(*std::exchange(free_, free_->next));
  }

  TimerId issue(Node& node) noexcept {
    ++node.generation;
    ++size_;
    return id_of(node);
  }

  void revoke(Node& node) noexcept {
    ++node.generation;
    --size_;
  }

  void release(Node& node) noexcept {
    if (node.generation != last_generation) {
      node.next = std::exchange(free_, &node);
    }
  }

  [[nodiscard]] Node* find(TimerId id) const noexcept {
    const auto index = static_cast<std::uint32_t>(id.to_integer());
    if (index >= capacity()) {
      return nullptr;
    }
    Node& node = at(index);
    return node.generation == id.to_integer() >> 32 && node.generation % 2 == 1 ? &node : nullptr;
  }

  [[nodiscard]] static TimerId id_of(const Entry& entry) noexcept {
    return TimerId::from_integer(std::uint64_t{entry.generation} << 32 | entry.index);
  }

  [[nodiscard]] Node& at(std::size_t index) const noexcept {
    return (*segments_[index / segment_size])[index % segment_size];
  }
  /// The number of ids issued and not revoked.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return segments_.size() * segment_size; }

 private:
  static constexpr std::size_t segment_size = 256;
  static constexpr std::uint32_t last_index = INT32_MAX;
  /// A node that gets here is retired, so that no id is issued twice.
  static constexpr std::uint32_t last_generation = UINT32_MAX - 1;

  using Segment = std::array<Node, segment_size>;

  void grow() {
    const std::size_t first = capacity();
    if (first > last_index) {
      fail<std::length_error>("tickwheel: the manager has used up its ids");
    }
    segments_.push_back(std::make_unique<Segment>());
    for (std::size_t index = capacity(); index-- > first;) {
      at(index).index = index & last_index;
      at(index).generation = first_generation_;
      release(at(index));
    }
  }

  std::vector<std::unique_ptr<Segment>> segments_;
  Link* free_ = nullptr;
  std::size_t size_ = 0;
  /// Even, as a free node's is.
  std::uint32_t first_generation_ = static_cast<std::uint32_t>(2 * random_first_generation(31));
};

}  // namespace tickwheel::detail::scheme
