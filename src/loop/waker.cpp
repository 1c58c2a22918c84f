#include "waker.hpp"

#include <sys/eventfd.h>

#include <chrono>
#include <cstdint>
#include <thread>

namespace tickwheel::detail {

Waker::Waker() : event_(check_call(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "tickwheel: eventfd")) {}

Waker::~Waker() {
  while (notifiers_.load(std::memory_order_acquire) != 0) {
    // Yielding would never let a notifier of lower real-time priority finish.
    std::this_thread::sleep_for(std::chrono::microseconds{10});
  }
}

// This cannot fail, and so leaves errno alone: the count grows by one per sleep and has 64 bits.
void Waker::signal() const noexcept {
  const std::uint64_t one = 1;
  [[maybe_unused]] const ssize_t written = ::write(fd(), &one, sizeof one);
}

}  // namespace tickwheel::detail
