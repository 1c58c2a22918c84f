#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>

#include "workloads/contender.hpp"

namespace bench {

inline constexpr std::size_t cache_line = 64;

/// The caller's side of each timer (a node, a watcher or an id): packed tightly, or one at the
/// start of each owner. Every page is touched on construction.
template <class T>
class Slots {
 public:
  template <class... Args>
  explicit Slots(const Setup& setup, Args&&... args)
      : stride_(std::max(sizeof(T), setup.owner_bytes)), size_(setup.timers) {
    if (size_ == 0) {
      return;
    }
    memory_.reset(static_cast<std::byte*>(::operator new(bytes(), alignment)));
    // Not zero, which the compiler may turn into a request for untouched pages.
    std::memset(memory_.get(), 1, bytes());
    for (std::size_t index = 0; index < size_; ++index) {
      ::new (address(index)) T(args...);
    }
  }

  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;

  ~Slots() {
    for_each([](T& slot) { std::destroy_at(&slot); });
  }

  T& operator[](std::size_t index) { return *std::launder(static_cast<T*>(address(index))); }

  template <class Visit>
  void for_each(Visit visit) {
    for (std::size_t index = 0; index < size_; ++index) {
      visit((*this)[index]);
    }
  }

  std::size_t bytes() const { return size_ * stride_; }

 private:
  static constexpr std::align_val_t alignment{cache_line};

  struct Release {
    void operator()(std::byte* memory) const { ::operator delete(memory, alignment); }
  };

  void* address(std::size_t index) { return memory_.get() + index * stride_; }

  std::unique_ptr<std::byte, Release> memory_;
  std::size_t stride_;
  std::size_t size_;
};

}  // namespace bench
