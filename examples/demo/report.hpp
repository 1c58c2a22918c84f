#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "demo/clients.hpp"
#include "demo/timer_load.hpp"

namespace demo {

struct Report {
  Plan plan;
  std::optional<ClientResults> clients;  ///< Empty if their process failed.
  TimerResults timers;

  // Of the server process. These are shown, not judged.
  std::size_t most_open = 0;
  Duration elapsed{};
  Duration user_cpu{};
  Duration system_cpu{};
  std::size_t peak_resident_bytes = 0;
  std::size_t wheel_bytes = 0;  ///< With all the timers scheduled.

  /// Nothing was early, lost, left open or wrongly closed. Lateness depends on the machine, and
  /// fails a run only past the plan's patience.
  [[nodiscard]] bool passed() const;
};

void print(const Report& report);

/// "1,000,000".
std::string grouped(std::size_t number);

inline double seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

}  // namespace demo
