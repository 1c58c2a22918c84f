#pragma once

#include <chrono>
#include <cstddef>

namespace demo {

// Verdicts rest on this clock alone, never on what a wheel says the time is.
using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using TimePoint = Clock::time_point;

struct Plan {
  /// Every second client falls silent at some point; the others talk to the end.
  std::size_t connections = 10'000;
  std::size_t timers = 1'000'000;
  /// The idle timeout that the clients hold the server to.
  Duration idle = std::chrono::seconds{3};
  /// The last timeout falls due after this long. At least twice `idle`.
  Duration length = std::chrono::seconds{12};
  /// How long connecting may take, and how late anything may be before it counts as missing.
  Duration patience = std::chrono::seconds{20};
};

}  // namespace demo
