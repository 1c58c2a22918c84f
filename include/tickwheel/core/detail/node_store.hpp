#pragma once

#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/issuer.hpp>
#include <tickwheel/core/detail/node.hpp>
#include <tickwheel/core/time.hpp>

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace tickwheel::detail {

/// Nodes are allocated and returned a *block* at a time. A block is smaller than a page, since one
/// scheduled id keeps all of it.
inline constexpr std::size_t block_size = 64;
/// The tables that lead to the blocks grow by a *group* of blocks at a time.
inline constexpr std::size_t group_size = 64;

/// The memory behind ids: numbered blocks of nodes that never move.
class NodeStore {
 public:
  [[nodiscard]] std::size_t bytes() const noexcept {
    return block_bytes_ + groups_.capacity() * sizeof(Group);
  }

  /// Null if the index is in no allocated block.
  [[nodiscard]] TICKWHEEL_INLINE Node* find(std::size_t index) const noexcept {
    const std::size_t number = index / block_size;
    if (number >= blocks_) [[unlikely]] {
      return nullptr;
    }
    Block* const block = entry(number).get();
    if (block == nullptr) [[unlikely]] {
      return nullptr;
    }
    return &block->nodes[index % block_size];
  }

  /// The block's first node. A new block's nodes are free, and of a later generation than any that
  /// was there before. Throws `std::bad_alloc`.
  Node* allocate(std::size_t number) {
    while (number >= blocks_) {
      groups_.push_back({.first_generation = first_generation_});
      blocks_ += group_size;
    }
    Group& group = groups_[number / group_size];
    std::unique_ptr<Block>& block = group.blocks[number % group_size];
    if (block == nullptr) {
      block = std::make_unique_for_overwrite<Block>();
      block_bytes_ += sizeof(Block);
      for (std::size_t offset = 0; offset < block_size; ++offset) {
        block->nodes[offset].tag =
            id_tag::make(group.first_generation, number * block_size + offset);
      }
    }
    if (all_have_periods_) {
      add_periods(*block);
    }
    return block->nodes.data();
  }

  void deallocate(std::size_t number) noexcept {
    Group& group = groups_[number / group_size];
    const std::unique_ptr<Block> block = std::move(group.blocks[number % group_size]);
    for (const Node& node : block->nodes) {
      assert(!node.pooled());
      group.first_generation = std::max(group.first_generation, id_tag::generation(node.tag));
    }
    block_bytes_ -= sizeof(Block) + (block->periods != nullptr ? sizeof(Periods) : 0);
  }

  /// Periods lie apart from the nodes, so that one-shot timers do not pay for them.
  [[nodiscard]] Duration& period(const Node& node) const noexcept {
    return (*block_of(node).periods)[id_tag::index(node.tag) % block_size];
  }
  void make_room_for_period(const Node& node) { add_periods(block_of(node)); }

  /// In the blocks there are, and in all to come.
  void make_room_for_all_periods() {
    for (std::size_t number = 0; number < blocks_; ++number) {
      if (entry(number) != nullptr) {
        add_periods(*entry(number));
      }
    }
    all_have_periods_ = true;
  }

 private:
  using Periods = std::array<Duration, block_size>;

  struct Block {
    std::array<Node, block_size> nodes;
    std::unique_ptr<Periods> periods;
  };

  struct Group {
    std::array<std::unique_ptr<Block>, group_size> blocks{};
    /// Outlives the blocks, and keeps their generations from starting again.
    std::uint32_t first_generation = 0;
  };

  [[nodiscard]] TICKWHEEL_INLINE const std::unique_ptr<Block>& entry(
      std::size_t number) const noexcept {
    return groups_[number / group_size].blocks[number % group_size];
  }
  [[nodiscard]] Block& block_of(const Node& node) const noexcept {
    return *entry(id_tag::index(node.tag) / block_size);
  }

  void add_periods(Block& block) {
    if (block.periods == nullptr) {
      block.periods = std::make_unique_for_overwrite<Periods>();
      block_bytes_ += sizeof(Periods);
    }
  }

  /// How many blocks `groups_` has room for.
  std::size_t blocks_ = 0;
  std::vector<Group> groups_;
  std::size_t block_bytes_ = 0;
  std::uint32_t first_generation_ = static_cast<std::uint32_t>(random_first_generation(32));
  bool all_have_periods_ = false;
};

}  // namespace tickwheel::detail
