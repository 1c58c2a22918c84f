#pragma once

#include <tickwheel/loop.hpp>

#include <poll.h>

#include <chrono>

/// Whether a `TimerFd` runs a timer on the wheel.
static bool drive(tickwheel::Wheel& wheel) {
  tickwheel::TimerFd timer_fd{wheel};
  bool ran = false;
  wheel.schedule_after(std::chrono::milliseconds{1}, [&] { ran = true; });
  for (pollfd entry{timer_fd.fd(), POLLIN, 0}; !ran && poll(&entry, 1, 60'000) == 1;) {
    timer_fd.advance();
  }
  return ran;
}
