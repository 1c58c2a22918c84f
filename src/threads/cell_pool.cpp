#include "cell_pool.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>

namespace tickwheel::detail {

CellPool::~CellPool() {
  for (std::uint32_t index = 0; index != size(); ++index) {
    std::destroy_at(address_of(index));
  }
  for (std::size_t segment = 0; segment != segments_.size(); ++segment) {
    if (segments_[segment] != nullptr) {
      std::allocator<Cell>{}.deallocate(segments_[segment], std::size_t{block} << segment);
    }
  }
}

Cell& CellPool::take_elsewhere(std::uint32_t shard) {
  if (Cell* cell = steal(shard)) {
    return *cell;
  }
  const std::lock_guard lock{growth_};
  // The thread that had the lock may have made the last cells that the limit allows.
  Cell* cell = steal(shard);
  return cell != nullptr ? *cell : grow(free_[shard]);
}

Cell* CellPool::steal(std::uint32_t shard) noexcept {
  for (std::uint32_t step = 1; step <= shard_count; ++step) {
    if (Cell* cell = pop(free_[(shard + step) % shard_count])) {
      return cell;
    }
  }
  return nullptr;
}

// Returns the first new cell, and puts the others on `list`. A segment is touched only as its cells
// are made, so the unused part of a large one costs address space alone.
Cell& CellPool::grow(FreeList& list) {
  const std::uint32_t begin = size();
  const auto wanted = static_cast<std::uint32_t>(std::min<std::size_t>(max_cells_, most_cells));
  const std::uint32_t end =
      std::min({wanted + written_off_.load(), most_cells, (begin / block + 1) * block});
  if (begin == end) {
    throw std::length_error("tickwheel: there are max_timers timers already");
  }
  if (const std::size_t segment = segment_of(begin); segments_[segment] == nullptr) {
    segments_[segment] = std::allocator<Cell>{}.allocate(std::size_t{block} << segment);
  }
  for (std::uint32_t index = begin; index != end; ++index) {
    Cell* cell = std::construct_at(address_of(index), table_, index, first_generation_);
    cell->next_free.store(index + 1, std::memory_order_relaxed);  // published by `push`
  }
  size_.store(end);
  if (end - begin > 1) {
    push(list, (*this)[begin + 1], (*this)[end - 1]);
  }
  return (*this)[begin];
}

}  // namespace tickwheel::detail
