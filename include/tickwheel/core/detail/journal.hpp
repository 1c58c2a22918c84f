#pragma once

#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/node.hpp>

#include <array>
#include <cassert>
#include <cstddef>
#include <span>
#include <utility>

namespace tickwheel::detail {

/// The nodes that have been scheduled or cancelled since the slots were last brought up to date.
///
/// Relinking a node writes to its two neighbours, which are seldom in the cache. So an operation
/// only marks its node, asks for the neighbours and notes it here. By the *flush* they have
/// arrived, and it relinks in the order noted. A timer that is cancelled soon is never linked at
/// all.
class Journal {
 public:
  /// Few enough for the nodes and their neighbours to be in the first cache together.
  static constexpr std::size_t capacity = 64;

  [[nodiscard]] TICKWHEEL_INLINE bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::span<Node* const> entries() const noexcept { return {&entries_[1], size_}; }
  [[nodiscard]] TICKWHEEL_INLINE bool ends_with(const Node& node) const noexcept {
    return entries_[size_] == &node;
  }

  /// True: it is full now, and must be flushed.
  [[nodiscard]] TICKWHEEL_INLINE bool note(Node& node) noexcept {
    const std::size_t size = size_ + 1;
    assert(size <= capacity);
    entries_[size] = &node;
    size_ = size;
    return size == capacity;
  }

  TICKWHEEL_INLINE void drop_last() noexcept {
    assert(!empty());
    --size_;
  }

  /// Passes each entry to `relink`, which must note nothing. A node may come more than once.
  template <class Relink>
  TICKWHEEL_INLINE void flush(Relink relink) noexcept {
    const std::span<Node* const> nodes = entries();
    size_ = 0;
    for (Node* node : nodes) {
      relink(*node);
    }
  }

 private:
  std::size_t size_ = 0;
  /// The first stays null, so that `ends_with` needs no test for an empty journal.
  std::array<Node*, 1 + capacity> entries_{};
};

}  // namespace tickwheel::detail
