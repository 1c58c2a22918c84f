#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>

namespace tickwheel::detail {

/// A byte queue in blocks, so that its memory follows its content and growing copies nothing. It
/// holds no memory while it is empty, as it is on most connections.
class OutputBuffer {
 public:
  /// Keeps its `memory()` added to `total`.
  explicit OutputBuffer(std::atomic<std::size_t>& total) noexcept : total_{total} {}
  OutputBuffer(const OutputBuffer&) = delete;
  OutputBuffer& operator=(const OutputBuffer&) = delete;
  ~OutputBuffer() { clear(); }

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// The bytes that it has allocated.
  [[nodiscard]] std::size_t memory() const noexcept { return memory_; }

  /// Fills `pieces` with the oldest bytes, and returns the part that it filled.
  [[nodiscard]] std::span<const std::string_view> peek(
      std::span<std::string_view> pieces) const noexcept;

  /// If it throws `std::bad_alloc`, a prefix may have been appended.
  void append(std::string_view bytes);

  void consume(std::size_t count) noexcept;
  void clear() noexcept { consume(size_); }

 private:
  struct Block;

  void add_block(std::size_t capacity);
  void drop_first_block() noexcept;

  Block* first_ = nullptr;  // owns the chain, in which no block is empty
  Block* last_ = nullptr;
  std::size_t consumed_ = 0;  // of the first block
  std::size_t size_ = 0;
  std::size_t memory_ = 0;
  std::atomic<std::size_t>& total_;
};

}  // namespace tickwheel::detail
