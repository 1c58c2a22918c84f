#pragma once

#include <tickwheel/threads/remote_timers.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "threads/remote_queue.hpp"
#include "waker.hpp"

namespace tickwheel::detail {

/// A loop's end of its remote timers. The queue is made for the first handle, so a loop without one
/// pays nothing for it. The atomics are sequentially consistent, for Waker.
class RemoteInlet {
 public:
  /// From any thread; the other members are the loop's.
  RemoteTimers handle(TableOptions options, Waker& waker) {
    const std::lock_guard lock{mutex_};
    if (!owner_) {
      owner_ = std::make_shared<RemoteQueue>(
          std::move(options), [this, &waker] { waker.notify([this] { called_.store(true); }); });
      if (closed_) {
        owner_->shut_down();  // for the destructor of a capture, as the loop goes
      }
      queue_.store(owner_.get());
    }
    return owner_->handle();
  }

  /// Whether the queue has asked for a wake-up since `collect`.
  [[nodiscard]] bool has_called() const noexcept { return called_.load(); }

  /// The remote timers' wheel, brought up to date; or null.
  Wheel* collect() {
    RemoteQueue* queue = queue_.load();
    if (queue == nullptr) {
      return nullptr;
    }
    called_.store(false);
    queue->collect();
    return &queue->wheel();
  }

  [[nodiscard]] TimePoint prepare_to_sleep(TimePoint now) {
    RemoteQueue* queue = queue_.load();
    return queue != nullptr ? queue->prepare_to_sleep(now) : TimePoint::max();
  }

  [[nodiscard]] bool has_work() {
    RemoteQueue* queue = queue_.load();
    return queue != nullptr && queue->has_work();
  }

  void shut_down() noexcept {
    closed_ = true;
    if (RemoteQueue* queue = queue_.load()) {
      queue->shut_down();
    }
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<RemoteQueue> owner_;  // under mutex_
  std::atomic<RemoteQueue*> queue_{nullptr};
  std::atomic<bool> called_{false};
  std::atomic<bool> closed_{false};
};

}  // namespace tickwheel::detail
