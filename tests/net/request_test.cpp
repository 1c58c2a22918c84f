// The deadline for a request.

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <thread>

#include "net/server_fixture.hpp"

namespace tickwheel::test {
namespace {

// A request ends with a newline.
class RequestTimeout : public ServerTest {
 protected:
  static constexpr Duration limit = 30ms;

  Connection& connect(ServerHandlers handlers = {}) {
    handlers.on_data = [this](Connection& connection, std::string_view bytes) {
      heard += bytes;
      if (bytes.find('\n') != std::string_view::npos) {
        connection.request_received();
      }
      if (stop_on_data) {
        loop.stop();
      }
    };
    start({.idle_timeout = std::nullopt, .request_timeout = limit}, std::move(handlers));
    client.emplace(server->port());
    return run_until_open();
  }

  // Returns in the turn in which the server reads it.
  void say(std::string_view bytes) {
    client->send(bytes);
    stop_on_data = true;
    loop.run();
    stop_on_data = false;
  }

  // Runs the timers after the limit, without the loop polling first.
  void advance_as_if_blocked() {
    std::this_thread::sleep_for(limit + 1ms);
    loop.timers().advance();
  }

  std::optional<Client> client;
  std::string heard;
  bool stop_on_data = false;
};

TEST_F(RequestTimeout, ClosesAPeerThatDripsAndNeverEarly) {
  connect();
  const TimePoint began = steady_time();
  run_until([&] {
    client->send("x");
    return !reasons.empty();
  });
  EXPECT_EQ(to_string(reasons.at(0)), "request_timeout");
  EXPECT_GE(closed_at - began, limit);
  EXPECT_EQ(server->stats().closed(CloseReason::request_timeout), 1U);
}

TEST_F(RequestTimeout, RunsOnlyDuringARequestAndAfreshForEach) {
  connect();
  EXPECT_TRUE(loop.timers().empty());
  say("whole\n");
  EXPECT_TRUE(loop.timers().empty());
  say("in ");
  EXPECT_EQ(loop.timers().size(), 1U);
  say("parts\n");
  EXPECT_TRUE(loop.timers().empty());
  const TimePoint began = steady_time();
  say("never ");
  run_until_closed();
  EXPECT_EQ(reasons, Reasons{CloseReason::request_timeout});
  EXPECT_GE(closed_at - began, limit);
}

TEST_F(RequestTimeout, AllThatArrivedWhileTheLoopWasBlockedIsReadFirst) {
  const Connection& connection = connect();
  say("a");
  const std::string rest = std::string(66'000, 'b') + '\n';  // more than one read
  ASSERT_EQ(client->send(rest), rest.size());
  for (int under_way = 1, looks = 0; under_way > 0; ++looks) {
    ASSERT_LT(looks, 10'000);
    std::this_thread::sleep_for(1ms);
    ASSERT_EQ(::ioctl(client->fd(), SIOCOUTQ, &under_way), 0);
  }
  advance_as_if_blocked();
  EXPECT_TRUE(heard == 'a' + rest);
  EXPECT_TRUE(reasons.empty() && connection.is_open());
}

TEST_F(RequestTimeout, TheEndOfTheInputEndsARequest) {
  int ends = 0;
  connect({.on_end = [&](Connection&) { ++ends; }});
  say("until the end");
  client->finish_sending();
  advance_as_if_blocked();
  EXPECT_EQ(ends, 1);
  EXPECT_TRUE(reasons.empty());
  EXPECT_TRUE(loop.timers().empty());
}

TEST_F(RequestTimeout, WaitsWhileCongestionKeepsThePeerUnread) {
  TimePoint draining;
  Connection& connection = connect();
  say("a");
  connection.send(std::string(beyond_kernel_buffers, 'x'));
  run_for(2 * limit);
  ASSERT_TRUE(reasons.empty());
  run_until([&] {
    if (reasons.empty() && connection.buffered() > 0) {
      draining = steady_time();
    }
    client->received();
    return !reasons.empty();
  });
  EXPECT_EQ(reasons, Reasons{CloseReason::request_timeout});
  EXPECT_GE(closed_at - draining, limit);
}

TEST_F(RequestTimeout, StopsWhenACloseBegins) {
  Connection& connection = connect();
  say("a");
  connection.close();
  advance_as_if_blocked();
  client->close();
  run_until_closed();
  EXPECT_EQ(reasons, Reasons{CloseReason::closed});
}

}  // namespace
}  // namespace tickwheel::test
