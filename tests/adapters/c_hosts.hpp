#pragma once

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <tickwheel/adapters/libevent.hpp>
#include <tickwheel/adapters/libuv.hpp>
#include <tickwheel/core/detail/scope_exit.hpp>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "host.hpp"

namespace tickwheel::test {

class LibuvHost : public Host {
 public:
  explicit LibuvHost(const AdapterOptions& options) : LibuvHost{} { attach(options); }

  ~LibuvHost() override {
    adapter_.reset();
    uv_run(&loop_, UV_RUN_DEFAULT);
    EXPECT_EQ(uv_loop_close(&loop_), 0) << "a handle is still open";
  }

  Wheel& timers() override { return adapter_->timers(); }
  void destroy_adapter() override { adapter_.reset(); }
  void run() override { uv_run(&loop_, UV_RUN_DEFAULT); }
  bool turn() override { return uv_run(&loop_, UV_RUN_ONCE) != 0; }
  bool poll() override { return uv_run(&loop_, UV_RUN_NOWAIT) != 0; }
  bool adopt_after_fork() override { return uv_loop_fork(&loop_) == 0; }

  void while_readable(int fd, std::function<bool()> handler) override {
    uv_poll_init(&loop_, &watchers_.emplace_back(), fd);
    watchers_.back().data = &handlers_.emplace_back(std::move(handler));
    uv_poll_start(&watchers_.back(), UV_READABLE, [](uv_poll_t* watcher, int, int) {
      if (!(*static_cast<std::function<bool()>*>(watcher->data))()) {
        uv_close(reinterpret_cast<uv_handle_t*>(watcher), nullptr);
      }
    });
  }

  uv_loop_t* loop() { return &loop_; }

 protected:
  LibuvHost() { uv_loop_init(&loop_); }
  void attach(const AdapterOptions& options) { adapter_.emplace(&loop_, options); }

 private:
  uv_loop_t loop_{};
  std::deque<uv_poll_t> watchers_;
  std::deque<std::function<bool()>> handlers_;
  std::optional<LibuvAdapter> adapter_;
};

/// Its adapter can open no timerfd, and so waits as it does outside Linux.
class PortableLibuvHost final : public LibuvHost {
 public:
  explicit PortableLibuvHost(const AdapterOptions& options) {
    // UBSan needs a pipe the first time that it checks a type, so let it meet these while it can.
    attach(options);
    destroy_adapter();
    run();
    rlimit normal{};
    getrlimit(RLIMIT_NOFILE, &normal);
    const rlimit none{0, normal.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
    const detail::ScopeExit lift{[&] { setrlimit(RLIMIT_NOFILE, &normal); }};
    attach(options);
  }
};

/// `LibeventAdapter` as it is outside Linux.
class PortableLibeventAdapter {
 public:
  PortableLibeventAdapter(event_base* base, const AdapterOptions& options)
      : driver_{std::make_shared<Driver>(base, options)} {}
  ~PortableLibeventAdapter() { driver_->close(); }

  Wheel& timers() { return driver_->wheel(); }

 private:
  using Driver = detail::LibeventDriver<detail::SocketBell>;

  std::shared_ptr<Driver> driver_;
};

/// Its base has no locking.
template <class Adapter = LibeventAdapter, int Flags = 0>
class LibeventHost final : public Host {
 public:
  explicit LibeventHost(const AdapterOptions& options) {
    event_config* config = event_config_new();
    event_config_set_flag(config, Flags);
    base_ = event_base_new_with_config(config);
    event_config_free(config);
    adapter_.emplace(base_, options);
  }

  ~LibeventHost() override {
    adapter_.reset();
    event_base_free(base_);
  }

  Wheel& timers() override { return adapter_->timers(); }
  void destroy_adapter() override { adapter_.reset(); }
  void run() override { event_base_dispatch(base_); }
  bool turn() override { return event_base_loop(base_, EVLOOP_ONCE) == 0; }
  bool poll() override { return event_base_loop(base_, EVLOOP_NONBLOCK) == 0; }
  bool adopt_after_fork() override { return event_reinit(base_) == 0; }

  void while_readable(int fd, std::function<bool()> handler) override {
    const auto call = [](int, short, void* context) {
      if (Watch& watch = *static_cast<Watch*>(context); !watch.handler()) {
        event_free(watch.readable);
      }
    };
    Watch& watch = watches_.emplace_back(Watch{std::move(handler), nullptr});
    watch.readable = event_new(base_, fd, EV_READ | EV_PERSIST, call, &watch);
    event_add(watch.readable, nullptr);
  }

 private:
  struct Watch {
    std::function<bool()> handler;
    event* readable;
  };

  event_base* base_ = nullptr;
  std::deque<Watch> watches_;
  std::optional<Adapter> adapter_;
};

using PreciseLibeventHost = LibeventHost<LibeventAdapter, EVENT_BASE_FLAG_PRECISE_TIMER>;
using PortableLibeventHost = LibeventHost<PortableLibeventAdapter>;

}  // namespace tickwheel::test
