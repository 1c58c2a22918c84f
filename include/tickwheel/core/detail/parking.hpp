#pragma once

#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/id_pool.hpp>
#include <tickwheel/core/detail/node.hpp>

#include <array>
#include <cstdint>
#include <utility>

namespace tickwheel::detail {

/// Where the nodes of cancelled ids wait for their neighbours to arrive in the cache. Each is
/// unlinked and released some cancels later. Until then it is dead but linked, so `empty` must come
/// before the wheel advances, is cleared or is asked when to wake.
class Parking {
 public:
  /// False for a node that is likely to be in the cache with its neighbours.
  [[nodiscard]] TICKWHEEL_INLINE static bool pays_for(std::uint64_t tag) noexcept {
    constexpr std::uint32_t cached_nodes = 8192;
    return static_cast<std::uint32_t>(tag) >= cached_nodes << flag::bits;
  }

  TICKWHEEL_INLINE void park(Node& node, IdPool& pool) noexcept {
    prefetch(node.next);
    prefetch(node.prev);
    prefetch_node(&node);
    unpark(std::exchange(ring_[arrivals_++ % ring_.size()], &node), pool);
  }

  TICKWHEEL_INLINE void empty(IdPool& pool) noexcept {
    if (arrivals_ != 0) [[unlikely]] {
      unpark_all(pool);
    }
  }

 private:
  friend struct Inspector;

  TICKWHEEL_INLINE static void unpark(Node* node, IdPool& pool) noexcept {
    if (node != nullptr) {
      node->unlink();
      pool.release_simple(*node, node->tag, IdPool::Trim::now);
    }
  }

  TICKWHEEL_NOINLINE void unpark_all(IdPool& pool) noexcept {
    arrivals_ = 0;
    for (Node*& node : ring_) {
      unpark(std::exchange(node, nullptr), pool);
    }
  }

  std::array<Node*, 16> ring_{};
  /// Since it was last empty.
  std::uint64_t arrivals_ = 0;
};

}  // namespace tickwheel::detail
