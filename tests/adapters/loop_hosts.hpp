#pragma once

#include <sys/epoll.h>
#include <unistd.h>

#include <tickwheel/loop.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "host.hpp"

namespace tickwheel::test {

class EventLoopHost final : public Host {
 public:
  explicit EventLoopHost(const AdapterOptions& options)
      : loop_{std::in_place, LoopOptions{.exact_readings = options.exact_readings}} {}

  Wheel& timers() override { return loop_->timers(); }
  void run() override { loop_->run(); }
  bool turn() override { return poll(); }
  bool adopt_after_fork() override { return false; }

  void destroy_adapter() override {
    watchers_.clear();
    loop_.reset();
  }

  bool poll() override {
    loop_->post([this] { loop_->stop(); });
    loop_->run();
    return !timers().empty();
  }

  void while_readable(int fd, std::function<bool()> handler) override {
    std::optional<Watcher>& watcher = watchers_.emplace_back();
    watcher.emplace(*loop_, fd, Interest::read, [&watcher, call = std::move(handler)](Ready) {
      if (!call()) {
        watcher.reset();
      }
    });
  }

 private:
  std::optional<EventLoop> loop_;
  std::deque<std::optional<Watcher>> watchers_;
};

/// A loop that takes 16 events at once, and that serves its `TimerFd` before the others.
template <std::uint32_t TimerEvents>
class TimerFdHost final : public Host {
 public:
  explicit TimerFdHost(const AdapterOptions& options)
      : wheel_{std::in_place, WheelOptions{.exact_readings = options.exact_readings}} {
    watch(timer_fd_->fd(), TimerEvents);
  }
  ~TimerFdHost() override { close(epoll_); }

  Wheel& timers() override { return *wheel_; }
  bool turn() override { return serve(-1); }
  bool poll() override { return serve(0); }

  bool adopt_after_fork() override {
    close(std::exchange(epoll_, epoll_create1(EPOLL_CLOEXEC)));
    watch(timer_fd_->fd(), TimerEvents);
    return false;
  }

  void destroy_adapter() override {
    timer_fd_.reset();
    wheel_.reset();
  }

  void run() override {
    while (turn()) {
    }
  }

  void while_readable(int fd, std::function<bool()> handler) override {
    watch(fd, EPOLLIN);
    handlers_[fd] = std::move(handler);
  }

 private:
  void watch(int fd, std::uint32_t events) const {
    epoll_event event{.events = events, .data = {.fd = fd}};
    EXPECT_EQ(epoll_ctl(epoll_, EPOLL_CTL_ADD, fd, &event), 0);
  }

  bool serve(int timeout) {
    if (wheel_->empty() && handlers_.empty()) {
      return false;
    }
    std::array<epoll_event, 16> events{};
    const int count = epoll_wait(epoll_, events.data(), events.size(), timeout);
    const auto ready = std::span{events}.first(static_cast<std::size_t>(std::max(count, 0)));
    const auto is_timer = [&](epoll_event event) { return event.data.fd == timer_fd_->fd(); };
    if (std::ranges::any_of(ready, is_timer)) {
      timer_fd_->advance();
    }
    for (const epoll_event event : ready) {
      if (const int fd = event.data.fd; !is_timer(event) && !handlers_.at(fd)()) {
        epoll_ctl(epoll_, EPOLL_CTL_DEL, fd, nullptr);
        handlers_.erase(fd);
      }
    }
    return true;
  }

  int epoll_ = epoll_create1(EPOLL_CLOEXEC);
  std::optional<Wheel> wheel_;
  std::optional<TimerFd> timer_fd_{std::in_place, *wheel_};
  std::map<int, std::function<bool()>> handlers_;
};

}  // namespace tickwheel::test
