#include "cell_store.hpp"

#include <algorithm>
#include <cassert>
#include <memory>
#include <stdexcept>
#include <utility>

#include "pages.hpp"

namespace tickwheel::detail {

CellStore::~CellStore() {
  for (std::uint32_t block = 0; block != blocks_.size(); ++block) {
    if (!blocks_[block].dormant()) {
      std::ranges::for_each(cells_of(block), &Cell::make_dormant);
    }
  }
  for (std::size_t segment = 0; segment != segments_.size(); ++segment) {
    if (segments_[segment] != nullptr) {
      pages::release({reinterpret_cast<std::byte*>(segments_[segment]), bytes_of(segment)});
    }
  }
}

std::uint32_t CellStore::first_in_stock() noexcept {
  for (; first_stocked_ != blocks_.size(); ++first_stocked_) {
    if (const std::uint64_t in_stock = blocks_[first_stocked_].in_stock; in_stock != 0) {
      return first_stocked_ * block_size + static_cast<std::uint32_t>(std::countr_zero(in_stock));
    }
  }
  return size();
}

Cell& CellStore::take() {
  assert(emptied_count_ == 0);
  const std::uint32_t index = first_in_stock();
  if (index == size()) {
    add_block();
  }
  Block& block = blocks_[index / block_size];
  if (block.dormant()) {
    for (std::uint32_t each = index; each != index + block_size; ++each) {
      (*this)[each].revive(table_, each, block.generation);
    }
    resident_ += block_size;
  }
  block.in_stock &= block.in_stock - 1;
  return (*this)[index];
}

void CellStore::add_block() {
  const auto block = static_cast<std::uint32_t>(blocks_.size());
  if (block == most_blocks) {
    throw std::length_error("tickwheel: there are 2^28 timers already, the most that ids can name");
  }
  if (const std::size_t segment = segment_of(block); segments_[segment] == nullptr) {
    segments_[segment] = reinterpret_cast<Cell*>(pages::allocate(bytes_of(segment)).data());
  }
  blocks_.push_back({whole_block, first_generation_});
  std::ranges::uninitialized_default_construct(cells_of(block));
  size_.store((block + 1) * block_size);
}

void CellStore::put(const Cell& cell) noexcept {
  assert(can_put() && !cell.timer.scheduled());
  const std::uint32_t number = cell.index / block_size;
  Block& block = blocks_[number];
  block.in_stock |= std::uint64_t{1} << (cell.index % block_size);
  first_stocked_ = std::min(first_stocked_, number);
  if (block.dormant()) {
    for (Cell& each : cells_of(number)) {
      block.generation = std::max(block.generation, each.state.load().generation());
      each.make_dormant();
    }
    resident_ -= block_size;
    emptied_[emptied_count_++] = number;
  }
}

void CellStore::discard_dormant() noexcept {
  const std::span emptied = std::span{emptied_}.first(std::exchange(emptied_count_, 0));
  std::ranges::sort(emptied);
  const auto is_gap = [](std::uint32_t block, std::uint32_t next) {
    return next != block + 1 || segment_of(next) != segment_of(block);
  };
  for (auto first = emptied.begin(); first != emptied.end();) {
    const auto last = std::min(std::adjacent_find(first, emptied.end(), is_gap), emptied.end() - 1);
    discard(*first, *last);
    first = last + 1;
  }
}

// A page that holds several blocks goes with the last of them, so dormant neighbours are included.
void CellStore::discard(std::uint32_t first, std::uint32_t last) const noexcept {
  const auto joins = [this, segment = segment_of(first)](std::uint32_t block) {
    return block < blocks_.size() && segment_of(block) == segment && blocks_[block].dormant();
  };
  for (std::size_t bytes = bytes_of(0); bytes < pages::size(); bytes += bytes_of(0)) {
    first -= joins(first - 1) ? 1U : 0U;
    last += joins(last + 1) ? 1U : 0U;
  }
  pages::discard(
      {reinterpret_cast<std::byte*>(cells_of(first).data()), (last - first + 1) * bytes_of(0)});
}

}  // namespace tickwheel::detail
