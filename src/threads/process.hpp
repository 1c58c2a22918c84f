#pragma once

#include <atomic>
#include <cstdint>

namespace tickwheel::detail {

/// The process in which an object was made. A forked child has a copy of the object but not of its
/// threads, and its locks may be taken for ever. So the child must leave it alone.
class HomeProcess {
 public:
  /// Throws `std::system_error` if forks cannot be watched.
  HomeProcess();

  [[nodiscard]] bool is_another() const noexcept {
    return forks_at_birth_ != forks.load(std::memory_order_relaxed);
  }

  /// Throws `std::runtime_error` in a child.
  void refuse_another() const;

 private:
  /// How many forks lie between the first process and this. It changes only in a new child, which
  /// has one thread.
  static std::atomic<std::uint32_t> forks;

  std::uint32_t forks_at_birth_ = forks.load(std::memory_order_relaxed);
};

}  // namespace tickwheel::detail
