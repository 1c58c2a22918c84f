#pragma once

#include <tickwheel/core/time.hpp>

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>

namespace tickwheel {

/// For the Asio, libuv and libevent adapters. Their wheels are on `steady_time`.
struct AdapterOptions {
  /// The wheel's tick. Must be positive.
  Duration resolution = std::chrono::milliseconds{1};
  /// The most timers that run before the host polls for I/O again. Must be positive.
  std::size_t timer_budget = 1024;
  /// Gets the exceptions of callbacks. If it is empty they leave Asio's `run`, and on libuv and
  /// libevent, whose C frames they cannot pass, become a line on `stderr`. There it must not throw.
  std::function<void(std::exception_ptr error)> on_error{};
  /// As `WheelOptions::exact_readings`.
  bool exact_readings = false;
};

}  // namespace tickwheel
