#pragma once

#include <chrono>
#include <thread>

namespace tickwheel::detail {

/// Waits for another thread to get through a few instructions.
class Backoff {
 public:
  void pause() noexcept {
    if (yields_left_ > 0) {
      --yields_left_;
      std::this_thread::yield();
    } else {
      // Yielding would never let a thread of lower real-time priority finish.
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
  }

 private:
  int yields_left_ = 16;
};

}  // namespace tickwheel::detail
