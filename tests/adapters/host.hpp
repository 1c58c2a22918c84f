#pragma once

#include <gtest/gtest.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <tickwheel/adapters/options.hpp>
#include <tickwheel/tickwheel.hpp>

#include <functional>
#include <memory>
#include <thread>
#include <utility>

namespace tickwheel::test {

/// A real event loop with an adapter on it. An interface, so that the suites are compiled once.
class Host {
 public:
  virtual ~Host() = default;

  virtual Wheel& timers() = 0;
  virtual void destroy_adapter() = 0;

  /// The host's own run call.
  virtual void run() = 0;
  /// Waits for something to do, and does it. False once nothing is left to wait for.
  virtual bool turn() = 0;
  /// Does what is ready. False if nothing is left to wait for.
  virtual bool poll() = 0;
  /// Calls `handler` whenever `fd` is readable, until it returns false.
  virtual void while_readable(int fd, std::function<bool()> handler) = 0;
  /// Makes the host's own call for a forked child. False if it has none, and cannot go on there.
  virtual bool adopt_after_fork() = 0;

  void when_readable(int fd, std::function<void()> handler) {
    while_readable(fd, [once = std::move(handler)] {
      once();
      return false;
    });
  }
};

using MakeHost = std::unique_ptr<Host> (*)(const AdapterOptions&);

template <class ConcreteHost>
std::unique_ptr<Host> make_host(const AdapterOptions& options) {
  return std::make_unique<ConcreteHost>(options);
}

class HostTest : public testing::TestWithParam<MakeHost> {
 protected:
  Wheel& timers() { return host->timers(); }
  void restart(const AdapterOptions& options) { host = GetParam()(options); }

  std::unique_ptr<Host> host = GetParam()({});
};

/// What every adapter promises. The tests are in adapters_test.cpp.
class AnyAdapter : public HostTest {};

/// What the loop and `TimerFd` promise too. The tests are in hosts_test.cpp.
class AnyHost : public HostTest {};

/// Those that wait for an exact time, as all do on Linux. The tests are in hosts_test.cpp.
class ExactHost : public HostTest {};

class Doorbell {
 public:
  ~Doorbell() { close(fd_); }
  [[nodiscard]] int fd() const { return fd_; }
  void ring() const { ASSERT_EQ(eventfd_write(fd_, 1), 0); }

 private:
  int fd_ = eventfd(0, EFD_NONBLOCK);
};

/// Keeps the loop's thread from its loop, so that the host's cached time goes stale.
inline void work_for(Duration length) { std::this_thread::sleep_for(length); }

}  // namespace tickwheel::test
