#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <tickwheel/net.hpp>

#include "net/client.hpp"

namespace tickwheel {

inline void PrintTo(CloseReason reason, std::ostream* out) { *out << to_string(reason); }

namespace test {

using namespace std::chrono_literals;
using Reasons = std::vector<CloseReason>;

inline void echo(Connection& connection, std::string_view bytes) { connection.send(bytes); }

/// Bytes in which a lost, repeated or moved stretch shows.
inline std::string pattern(std::size_t size) {
  std::string bytes;
  for (std::size_t number = 0; bytes.size() < size; ++number) {
    bytes += std::to_string(number * 1'000'003);
  }
  bytes.resize(size);
  return bytes;
}

/// More than the kernel takes on behalf of a client that does not read.
inline constexpr std::size_t beyond_kernel_buffers = std::size_t{8} << 20;

/// Sends in pieces, heedless of congestion, until `size` bytes are buffered or it is closed.
inline void send_until_buffered(Connection& connection, std::size_t size) {
  const std::string piece(50'000, 'x');
  while (connection.buffered() < size && connection.send(piece) != SendResult::closed) {
  }
}

/// Long enough for the kernel's coarse dates to tell what came before from what follows.
inline constexpr Duration stall = 50ms;

/// Runs the loop until `done()`, which it asks every millisecond, even after a `clear()`.
inline void run_until(EventLoop& loop, const std::function<bool()>& done) {
  const TimePoint give_up = steady_time() + 40s;
  Timer ask{loop.timers(), detail::Lasting{[&] {
              if (done()) {
                loop.stop();
              } else if (steady_time() > give_up) {
                throw std::runtime_error("what the test waits for did not happen");
              }
            }}};
  ask.start_every(1ms);
  loop.run();
}

/// A server and its clients on one thread, so that a test decides what happens in which order.
class ServerTest : public ::testing::Test {
 protected:
  /// Adds to `on_open` and `on_close` the keeping of `open`, `reasons` and `closed_at`.
  void start(ServerOptions options, ServerHandlers handlers = {.on_data = echo}) {
    handlers.on_open = [this, then = handlers.on_open](Connection& connection) {
      open.push_back(&connection);
      if (then) {
        then(connection);
      }
    };
    handlers.on_close = [this, then = handlers.on_close](Connection& connection, CloseReason why) {
      closed_at = steady_time();
      EXPECT_EQ(std::erase(open, &connection), 1U) << "on_close must come once, after on_open";
      EXPECT_FALSE(connection.is_open());
      reasons.push_back(why);
      if (then) {
        then(connection, why);
      }
    };
    server = std::make_unique<TcpServer>(loop, std::move(options), std::move(handlers));
  }

  void run_until(const std::function<bool()>& done) { test::run_until(loop, done); }

  void run_for(Duration length) {
    run_until([end = steady_time() + length] { return steady_time() >= end; });
  }

  /// Returns the newest connection.
  Connection& run_until_open(std::size_t count = 1) {
    run_until([&] { return open.size() == count; });
    return *open.back();
  }

  void run_until_closed(std::size_t count = 1) {
    run_until([&] { return reasons.size() >= count; });
  }

  void expect_echo(Client& client) {
    const std::string expected = client.received() + "ping";
    client.send("ping");
    run_until([&] { return client.received().size() >= expected.size(); });
    EXPECT_EQ(client.received(), expected);
  }

  void TearDown() override {
    server.reset();
    EXPECT_TRUE(open.empty()) << "every connection must get its on_close";
  }

  EventLoop loop;
  std::vector<Connection*> open;
  Reasons reasons;
  TimePoint closed_at;
  std::unique_ptr<TcpServer> server;
};

}  // namespace test
}  // namespace tickwheel
