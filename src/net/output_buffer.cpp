#include "net/output_buffer.hpp"

#include <algorithm>
#include <cassert>
#include <new>
#include <utility>

namespace tickwheel::detail {
namespace {

// Small appends share blocks, which double from the first size to the second. A large one gets a
// single block, which an allocator can hand back to the system whole.
constexpr std::size_t smallest_shared_block = 512;
constexpr std::size_t largest_shared_block = std::size_t{64} << 10;

}  // namespace

// Its bytes follow it in one allocation. Small list nodes between the blocks would stay in the
// allocator's caches, and keep the heap from shrinking.
struct OutputBuffer::Block {
  std::size_t capacity = 0;
  std::size_t size = 0;
  Block* next = nullptr;

  [[nodiscard]] char* bytes() noexcept { return reinterpret_cast<char*>(this + 1); }
};

std::span<const std::string_view> OutputBuffer::peek(
    std::span<std::string_view> pieces) const noexcept {
  std::size_t filled = 0;
  std::size_t skip = consumed_;
  for (Block* block = first_; block != nullptr && filled < pieces.size(); block = block->next) {
    pieces[filled++] = {block->bytes() + skip, block->size - skip};
    skip = 0;
  }
  return pieces.first(filled);
}

void OutputBuffer::append(std::string_view bytes) {
  while (!bytes.empty()) {
    if (last_ == nullptr || last_->size == last_->capacity) {
      add_block(
          std::max(bytes.size(), std::clamp(size_, smallest_shared_block, largest_shared_block)));
    }
    const std::size_t copied =
        bytes.copy(last_->bytes() + last_->size, last_->capacity - last_->size);
    last_->size += copied;
    size_ += copied;
    bytes.remove_prefix(copied);
  }
}

void OutputBuffer::consume(std::size_t count) noexcept {
  assert(count <= size_);
  size_ -= count;
  consumed_ += count;
  while (first_ != nullptr && consumed_ >= first_->size) {
    consumed_ -= first_->size;
    drop_first_block();
  }
}

void OutputBuffer::add_block(std::size_t capacity) {
  const std::size_t footprint = sizeof(Block) + capacity;
  auto* block = new (::operator new(footprint)) Block{.capacity = capacity};
  (last_ == nullptr ? first_ : last_->next) = block;
  last_ = block;
  memory_ += footprint;
  total_ += footprint;
}

void OutputBuffer::drop_first_block() noexcept {
  const std::size_t footprint = sizeof(Block) + first_->capacity;
  ::operator delete(std::exchange(first_, first_->next));
  if (first_ == nullptr) {
    last_ = nullptr;
  }
  memory_ -= footprint;
  total_ -= footprint;
}

}  // namespace tickwheel::detail
