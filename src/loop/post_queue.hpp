#pragma once

#include <tickwheel/tickwheel.hpp>

#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

namespace tickwheel::detail {

/// Work from any thread for one consumer, which takes it over a batch at a time, so that neither
/// callbacks nor the destructors of their captures run under the lock.
class PostQueue {
 public:
  /// From any thread; the other members are the consumer's.
  void push(Callback&& work) {
    const std::lock_guard lock{mutex_};
    incoming_.push_back(std::move(work));
    if (incoming_.size() == 1) {
      has_incoming_.store(true);  // sequentially consistent, for Waker
    }
  }

  [[nodiscard]] bool empty() const noexcept { return batch_.empty() && !has_incoming_.load(); }

  /// The number of times that `pop` may be called. Later pushes wait until that batch is used up.
  std::size_t open_batch() {
    if (batch_.empty() && has_incoming_.load()) {
      const std::lock_guard lock{mutex_};
      batch_.swap(incoming_);
      has_incoming_.store(false);
    }
    return batch_.size() - popped_;
  }

  Callback pop() noexcept {
    Callback work = std::move(batch_[popped_++]);
    if (popped_ == batch_.size()) {
      close_batch();
    }
    return work;
  }

 private:
  // Steady traffic reuses its buffers; the memory of a burst goes back.
  static constexpr std::size_t kept_capacity = 16384;

  void close_batch() noexcept {
    popped_ = 0;
    batch_.clear();
    if (batch_.capacity() > kept_capacity) {
      batch_ = std::vector<Callback>{};
    }
  }

  std::mutex mutex_;
  std::vector<Callback> incoming_;         // under mutex_
  std::atomic<bool> has_incoming_{false};  // written under mutex_
  std::vector<Callback> batch_;            // empty, or longer than popped_
  std::size_t popped_ = 0;
};

}  // namespace tickwheel::detail
