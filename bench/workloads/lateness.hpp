#pragma once

// How late, or early, an event loop ends a wait on the real clock.

#include <sys/timerfd.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "workloads/cell.hpp"

namespace bench {

using Micros = std::chrono::microseconds;

struct LoopHandlers {
  std::function<void()> on_timer;
  std::function<void()> on_readable;
};

/// An event loop with one timer. `watch` is called at most once, and `run` lasts until `stop`.
template <class L>
concept Loop = std::constructible_from<L, LoopHandlers&> && requires(L loop, int fd, Micros wait) {
  loop.watch(fd);
  loop.arm(wait);
  loop.run();
  loop.stop();
};

/// Returns a system call's result, or throws its error.
inline int checked(int result, const char* call) {
  if (result < 0) {
    throw std::system_error(errno, std::generic_category(), call);
  }
  return result;
}

/// A non-blocking timerfd, for waits of less than a second.
class KernelTimer {
 public:
  KernelTimer() = default;
  KernelTimer(const KernelTimer&) = delete;
  KernelTimer& operator=(const KernelTimer&) = delete;
  ~KernelTimer() { close(fd_); }

  int fd() const { return fd_; }

  void arm(std::chrono::nanoseconds wait, std::chrono::nanoseconds period = {}) const {
    const itimerspec times{.it_interval = {0, period.count()}, .it_value = {0, wait.count()}};
    checked(timerfd_settime(fd_, 0, &times, nullptr), "timerfd_settime");
  }

  /// Makes the descriptor unreadable until the next expiry.
  void acknowledge() const {
    std::uint64_t expirations = 0;
    [[maybe_unused]] const auto size = read(fd_, &expirations, sizeof expirations);
  }

 private:
  int fd_ = checked(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), "timerfd_create");
};

struct Scenario {
  Micros wait;
  /// How often a watched descriptor becomes readable; zero for never.
  Micros io_period{};
  /// How long each callback computes before it asks for the next wait.
  Micros work{};
};

/// Each wait is measured from a reading just before the request to one at the callback's start.
template <Loop L>
Result lateness(const Cell& cell, const Scenario& scenario) {
  using Clock = std::chrono::steady_clock;
  const std::size_t waits = cell.operations_or(1'000);
  std::vector<std::int64_t> late;
  late.reserve(waits);
  const KernelTimer traffic;
  LoopHandlers handlers;
  L loop{handlers};

  std::optional<Clock::time_point> deadline;
  handlers.on_readable = [&] { traffic.acknowledge(); };
  handlers.on_timer = [&] {
    const Clock::time_point woken = Clock::now();
    if (deadline) {
      late.push_back(std::chrono::nanoseconds{woken - *deadline}.count());
    }
    if (late.size() == waits) {
      loop.stop();
      return;
    }
    while (Clock::now() < woken + scenario.work) {
    }
    deadline = Clock::now() + scenario.wait;
    loop.arm(scenario.wait);
  };

  if (scenario.io_period != Micros{}) {
    traffic.arm(scenario.io_period, scenario.io_period);
    loop.watch(traffic.fd());
  }
  // This first wait is not measured: only it is asked for from outside the loop.
  loop.arm(scenario.wait);
  loop.run();
  check_fired(late.size(), waits);
  return {.figures = {}, .series = {{"lateness", std::move(late)}}};
}

}  // namespace bench
