// One connection's bytes and time: back-pressure, closing, and the idle timeout.

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <csignal>
#include <thread>

#include "net/server_fixture.hpp"
#include "support/allocation_probe.hpp"

namespace {
std::size_t timer_system_calls = 0;
}

// Takes the C library's place in this program, to count the loop's calls.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" int timerfd_settime(int fd, int flags, const itimerspec* next,
                               itimerspec* previous) noexcept {
  ++timer_system_calls;
  return static_cast<int>(::syscall(SYS_timerfd_settime, fd, flags, next, previous));
}

namespace tickwheel::test {
namespace {

using Input = Client::Input;

constexpr ClientOptions narrow{.receive_buffer = 4096};

using BackPressure = ServerTest;

TEST_F(BackPressure, APeerThatNeverReadsCostsBoundedMemoryAndLosesNothing) {
  start({.high_water_mark = 1000});
  Client client{server->port()};
  const Connection& connection = run_until_open();
  const std::string block = pattern(std::size_t{1} << 20);
  const std::size_t bytes_before = allocated_bytes();

  std::size_t sent = 0;
  int refusals = 0;
  run_until([&] {
    const std::size_t taken = client.send(std::string_view{block}.substr(sent % block.size()));
    sent += taken;
    refusals = taken == 0 && connection.buffered() >= 1000 ? refusals + 1 : 0;
    return refusals >= 50 || !reasons.empty();
  });
  ASSERT_TRUE(reasons.empty());
  EXPECT_LT(connection.buffered(), 1000U + 65536U) << "the mark, plus the reply to one read";
  EXPECT_LT(allocated_bytes(), bytes_before + (std::size_t{512} << 10));

  run_until([&] { return client.received().size() >= sent; });
  std::string expected;
  while (expected.size() < sent) {
    expected += std::string_view{block}.substr(0, sent - expected.size());
  }
  EXPECT_TRUE(client.received() == expected);
}

TEST_F(BackPressure, AProducerThatWaitsForOnDrainDeliversEverythingInOrder) {
  const std::string stream = pattern(2 * beyond_kernel_buffers);
  std::string_view left = stream;
  int congestions = 0;
  int drains = 0;
  const auto produce = [&](Connection& connection) {
    while (!left.empty()) {
      const std::string_view piece = left.substr(0, 10'000);
      left.remove_prefix(piece.size());
      if (connection.send(piece) == SendResult::congested) {
        ++congestions;
        return;
      }
    }
  };
  start({.high_water_mark = 100'000, .max_buffered = 110'000},
        {.on_open = produce, .on_drain = [&](Connection& connection) {
           ++drains;
           EXPECT_EQ(connection.buffered(), 0U);
           produce(connection);
         }});
  Client client{server->port()};
  run_until([&] { return client.received().size() >= stream.size(); });
  EXPECT_TRUE(client.received() == stream);
  EXPECT_GT(congestions, 0);
  EXPECT_EQ(drains, congestions);
}

TEST_F(BackPressure, SendingBehindAPartlyFlushedBufferKeepsTheOrder) {
  start({.max_buffered = 3 * beyond_kernel_buffers});
  Client client{server->port()};
  Connection& connection = run_until_open();
  const std::string stream = pattern(3 * beyond_kernel_buffers);
  std::string_view left = stream;
  run_until([&] {
    const std::string_view piece = left.substr(0, beyond_kernel_buffers - connection.buffered());
    left.remove_prefix(piece.size());
    connection.send(piece);
    return client.received().size() >= stream.size();
  });
  EXPECT_TRUE(client.received() == stream);
}

TEST_F(BackPressure, AProducerThatIgnoresItOverflows) {
  start({.max_buffered = 100'000});
  Client client{server->port(), narrow};
  Connection& connection = run_until_open();
  const std::string piece(1000, 'x');
  while (connection.send(piece) != SendResult::closed) {
    ASSERT_LE(connection.buffered(), 100'000U);
  }
  run_until_closed();
  EXPECT_EQ(reasons, Reasons{CloseReason::overflow});
  EXPECT_EQ(client.wait_for_end(), Input::reset);
}

TEST_F(BackPressure, NoMemoryForOutputResetsInsteadOfLeavingAHole) {
  start({});
  Client client{server->port(), narrow};
  Connection& connection = run_until_open();
  const std::string large(beyond_kernel_buffers, 'x');
  {
    const OutOfMemory shortage;
    EXPECT_EQ(connection.send(large), SendResult::closed);
  }
  run_until_closed();
  EXPECT_EQ(reasons, Reasons{CloseReason::overflow});
  EXPECT_EQ(client.wait_for_end(), Input::reset);
}

TEST_F(BackPressure, AFloodingPeerDoesNotHoldUpAnother) {
  std::optional<Client> flooder;
  std::size_t flooded = 0;
  std::optional<std::size_t> flooded_when_served;
  const std::string block(std::size_t{1} << 18, 'f');
  start({}, {.on_data = [&](Connection&, std::string_view bytes) {
          if (bytes == "quiet") {
            flooded_when_served = flooded;
          } else if (flooded < beyond_kernel_buffers) {
            flooded += bytes.size();
            flooder->send(block);
          }
        }});
  flooder.emplace(server->port());
  const Client quiet{server->port()};
  run_until_open(2);
  flooder->send(block);
  quiet.send("quiet");
  run_until([&] { return flooded_when_served.has_value(); });
  EXPECT_LE(flooded_when_served, 65536U);
}

using Closing = ServerTest;

TEST_F(Closing, DeliversAllOutputThoughThePeerKeepsSending) {
  start({.close_timeout = 1min},
        {.on_data = [](Connection&, std::string_view) { ADD_FAILURE() << "input after close"; }});
  Client client{server->port()};
  Connection& connection = run_until_open();
  const std::string reply = pattern(beyond_kernel_buffers);
  connection.send(reply);
  connection.close();
  EXPECT_EQ(connection.send("late"), SendResult::closed);
  run_until([&] {
    const Input input = client.input();
    client.send("a plain close() would answer this with RST");
    return input != Input::open;
  });
  EXPECT_EQ(client.input(), Input::finished);
  EXPECT_TRUE(client.received() == reply);
  EXPECT_TRUE(reasons.empty()) << "it waits for the peer's FIN";
  client.finish_sending();
  run_until_closed();
  EXPECT_EQ(reasons, Reasons{CloseReason::closed});
}

TEST_F(Closing, GivesUpOnAPeerThatNeverReadsHoweverMuchItSends) {
  start({.idle_timeout = std::nullopt, .close_timeout = 50ms});
  Client client{server->port(), narrow};
  Connection& connection = run_until_open();
  connection.send(std::string(beyond_kernel_buffers, 'x'));
  const TimePoint began = steady_time();
  connection.close();
  run_until([&] {
    if (reasons.empty()) {
      client.send("still here");
    }
    return !reasons.empty();
  });
  EXPECT_EQ(reasons, Reasons{CloseReason::close_timeout});
  EXPECT_GE(closed_at - began, 50ms);
  EXPECT_EQ(client.wait_for_end(), Input::reset) << "a cut stream must not look complete";
}

TEST_F(Closing, GivesUpOnAPeerThatNeverCloses) {
  start({.close_timeout = 20ms});
  Client client{server->port()};
  Connection& connection = run_until_open();
  connection.send("bye");
  connection.close();
  run_until_closed();
  EXPECT_EQ(reasons, Reasons{CloseReason::close_timeout});
  EXPECT_EQ(client.wait_for_end(), Input::finished);
  EXPECT_EQ(client.received(), "bye");
}

TEST_F(Closing, AbortResetsAlsoDuringAGracefulClose) {
  start({});
  Client client{server->port(), narrow};
  Connection& connection = run_until_open();
  connection.send(std::string(beyond_kernel_buffers, 'x'));
  connection.close();
  connection.abort();
  connection.abort();
  connection.close();
  EXPECT_EQ(connection.buffered(), 0U);
  EXPECT_EQ(client.wait_for_end(), Input::reset);
  run_until_closed();
  EXPECT_EQ(reasons, Reasons{CloseReason::aborted});
}

TEST_F(Closing, AHalfClosedPeerGetsItsBufferedReply) {
  const std::string reply = pattern(beyond_kernel_buffers);
  start({.close_timeout = 1min, .high_water_mark = 2 * beyond_kernel_buffers},
        {.on_data = [&](Connection& connection, std::string_view) { connection.send(reply); }});
  Client client{server->port()};
  client.send("?");
  client.finish_sending();
  run_until([&] { return !open.empty() && !open[0]->is_open(); });
  EXPECT_GT(open[0]->buffered(), 0U);
  run_until([&] { return client.input() != Input::open; });
  EXPECT_TRUE(client.received() == reply);
  EXPECT_EQ(reasons, Reasons{CloseReason::peer_closed});
}

TEST_F(Closing, WithOnEndAHalfClosedPeerCanBeAnsweredLater) {
  int ends = 0;
  start({}, {.on_end = [&](Connection&) { ++ends; }});
  Client client{server->port()};
  client.finish_sending();
  run_until([&] { return ends > 0; });
  run_for(10ms);
  EXPECT_EQ(open.at(0)->send("at last"), SendResult::ok);
  open.at(0)->close();
  run_until_closed();
  EXPECT_EQ(ends, 1);
  EXPECT_EQ(reasons, Reasons{CloseReason::closed});
  EXPECT_EQ(client.wait_for_end(), Input::finished);
  EXPECT_EQ(client.received(), "at last");
}

TEST_F(Closing, AResetIsReportedInEveryPhase) {
  start({});
  const std::string large(beyond_kernel_buffers, 'x');
  const std::vector<std::function<void(Connection&)>> phases{
      [](Connection&) {}, [&](Connection& connection) { connection.send(large); },
      [&](Connection& connection) {
        connection.send(large);
        connection.close();
      },
      [&](Connection& connection) {
        connection.send(std::string_view{large}.substr(0, 20'000));
        connection.close();
      }};
  for (const auto& enter : phases) {
    Client client{server->port(), narrow};
    enter(run_until_open());
    client.reset();
    run_until([&] { return open.empty(); });
  }
  EXPECT_EQ(reasons, Reasons(phases.size(), CloseReason::reset));
}

TEST_F(Closing, WritingToAPeerThatIsGoneRaisesNoSigpipe) {
  const auto inherited = std::signal(SIGPIPE, SIG_DFL);
  start({});
  Client client{server->port()};
  Connection& connection = run_until_open();
  client.close();
  while (connection.send("anyone?") != SendResult::closed) {  // RST answers one; the next is EPIPE
  }
  run_until_closed();
  EXPECT_EQ(reasons, Reasons{CloseReason::reset});
  EXPECT_EQ(std::signal(SIGPIPE, inherited), SIG_DFL);
}

class Idle : public ServerTest {
 protected:
  static constexpr Duration limit = 200ms;

  // Calls `act` ten times a timeout for three timeouts, then waits for the close. That may only
  // come a whole timeout after the last act, which holds even if the machine stalls this process.
  void expect_kept_open_by(const std::function<void()>& act,
                           CloseReason reason = CloseReason::idle) {
    TimePoint last_act;
    int acts = 0;
    Timer actor{loop.timers(), [&] {
                  if (reasons.empty() && ++acts <= 30) {
                    last_act = steady_time();
                    act();
                  }
                }};
    actor.start_every(limit / 10, {.first = 0s});
    run_until_closed();
    EXPECT_EQ(reasons, Reasons{reason});
    EXPECT_GE(closed_at - last_act, limit) << "closed after " << acts << " acts";
  }

  // A client that is accepted in the loop's next turn, and sent `size` bytes at once.
  Client& start_download(std::size_t size, bool then_close = false) {
    start({.idle_timeout = limit, .close_timeout = limit},
          {.on_open = [=, this](Connection& connection) {
            connection.send(std::string(size, 'x'));
            buffered_at_first = connection.buffered();
            if (then_close) {
              connection.close();
            }
          }});
    return reader_.emplace(server->port(), narrow);
  }

  // Empties the client's small receive buffer once, which lets the server's kernel refill it.
  static void sip(const Client& client) {
    std::array<char, 8192> space;
    ASSERT_TRUE(client.wait_readable());
    ASSERT_GT(::recv(client.fd(), space.data(), space.size(), MSG_DONTWAIT), 0);
  }

  std::size_t buffered_at_first = 0;

 private:
  std::optional<Client> reader_;
};

TEST_F(Idle, ASilentPeerIsClosedAndNeverEarly) {
  start({.idle_timeout = 30ms});
  const TimePoint began = steady_time();
  Client client{server->port()};
  run_until_closed();
  EXPECT_EQ(reasons, Reasons{CloseReason::idle});
  EXPECT_GE(closed_at - began, 30ms);
  EXPECT_EQ(client.wait_for_end(), Input::finished);
}

// The kernel's record of delivering the reply must not pass for fresh progress.
TEST_F(Idle, AReplyDoesNotBuyASecondTimeout) {
  bool closed_first = false;
  Timer witness{loop.timers(), [&] {
                  closed_first = !reasons.empty();
                  loop.stop();
                }};
  start({.idle_timeout = limit}, {.on_open = [&](Connection& connection) {
          connection.send("hello");
          witness.start(limit * 3 / 2);
        }});
  const Client client{server->port()};
  loop.run();
  EXPECT_TRUE(closed_first);
}

TEST_F(Idle, RoomLeftInTheKernelsBufferIsNoProgress) {
  const Client& client = start_download(beyond_kernel_buffers);
  int sips = 0;
  run_until([&] {
    if (!open.empty()) {
      EXPECT_EQ(open[0]->buffered(), buffered_at_first);
      if (++sips <= 30) {
        sip(client);
      }
    }
    return !reasons.empty() || HasFailure();
  });
  EXPECT_EQ(reasons, Reasons{CloseReason::idle});
}

TEST_F(Idle, CanBeSwitchedOff) {
  start({.idle_timeout = std::nullopt});
  Client client{server->port()};
  expect_echo(client);
  EXPECT_TRUE(loop.timers().empty());
}

TEST_F(Idle, InputAloneRefreshesIt) {
  start({.idle_timeout = limit}, {});
  const Client client{server->port()};
  expect_kept_open_by([&] { client.send("x"); });
}

TEST_F(Idle, OutputAloneRefreshesIt) {
  start({.idle_timeout = limit});
  const Client client{server->port()};
  expect_kept_open_by([&] { open.at(0)->send("x"); });
}

TEST_F(Idle, ASlowReaderStaysOpenUntilItStopsReading) {
  Client& client = start_download(beyond_kernel_buffers);
  expect_kept_open_by([&] { sip(client); });
  EXPECT_GT(buffered_at_first, 0U);
  EXPECT_EQ(client.wait_for_end(), Input::reset);
}

TEST_F(Idle, ASlowReaderStaysOpenWhenOnlyTheKernelSeesItsProgress) {
  const Client& client = start_download(300'000);
  expect_kept_open_by([&] { sip(client); });
  EXPECT_EQ(buffered_at_first, 0U);
}

// Reading fast enlarges the peer's buffer, after which its window reopens in large, rare steps.
TEST_F(Idle, AReaderThatSlowsDownIsClosedOnlyATimeoutAfterItsWindowLastOpened) {
  const auto refill = [](Connection& connection) { send_until_buffered(connection, 65536); };
  start({.idle_timeout = limit}, {.on_open = refill, .on_drain = refill});
  const Client client{server->port()};
  std::string space(beyond_kernel_buffers, ' ');
  std::size_t taken = 0;
  const auto take = [&](std::size_t most) {
    const ssize_t got = ::recv(client.fd(), space.data(), most, MSG_DONTWAIT);
    taken += got > 0 ? static_cast<std::size_t>(got) : 0;
  };
  const auto arrived = [&] {
    int unread = 0;
    ::ioctl(client.fd(), FIONREAD, &unread);
    return taken + static_cast<std::size_t>(unread);
  };
  run_until([&] {
    take(space.size());
    return taken > 4 * beyond_kernel_buffers || !reasons.empty();
  });

  const TimePoint stop_reading = steady_time() + 3 * limit;
  TimePoint looked;
  TimePoint before_last_arrival;
  std::size_t seen = 0;
  run_until([&] {
    if (!reasons.empty()) {
      return true;
    }
    const TimePoint now = steady_time();
    if (const std::size_t total = arrived(); std::exchange(seen, total) < total) {
      before_last_arrival = looked;
    }
    looked = now;
    take(now < stop_reading ? 6000 : 0);
    return false;
  });
  EXPECT_EQ(reasons, Reasons{CloseReason::idle});
  EXPECT_GE(closed_at - before_last_arrival, limit - 30ms) << "the kernel's dates are coarse";
}

TEST_F(Idle, ASlowReaderAlsoPostponesTheCloseTimeout) {
  const Client& client = start_download(300'000, true);
  expect_kept_open_by([&] { sip(client); }, CloseReason::close_timeout);
}

TEST_F(Idle, DataThatArrivedWhileTheLoopWasBlockedIsReadFirst) {
  std::optional<Client> client;
  std::string heard;
  const TimePoint began = steady_time();
  TimePoint unblocked;
  // Both timers are overdue in one advance, so the loop does not poll between them.
  Timer blocker{loop.timers(), [&] {
                  client->send("in time");
                  std::this_thread::sleep_for(30ms);
                  unblocked = steady_time();
                }};
  start({.idle_timeout = 20ms},
        {.on_open =
             [&](Connection&) {
               blocker.start_at(began + 19ms);
               std::this_thread::sleep_for(30ms);
             },
         .on_data = [&](Connection&, std::string_view bytes) { heard += bytes; }});
  client.emplace(server->port());
  run_until_closed();
  EXPECT_EQ(heard, "in time");
  EXPECT_GE(closed_at - unblocked, 20ms);
}

TEST_F(Idle, RoomThatOpenedWhileTheLoopWasBlockedIsFilledFirst) {
  std::optional<Client> client;
  const TimePoint began = steady_time();
  std::size_t received_when_unblocked = 0;
  Timer blocker{loop.timers(), [&] {
                  const std::size_t in_kernel = beyond_kernel_buffers - open.at(0)->buffered();
                  received_when_unblocked = client->wait_for_bytes(in_kernel).size();
                  std::this_thread::sleep_for(60ms);
                }};
  start({.idle_timeout = 20ms}, {.on_open = [&](Connection& connection) {
          connection.send(std::string(beyond_kernel_buffers, 'x'));
          blocker.start_at(began + 19ms);
          std::this_thread::sleep_for(30ms);
        }});
  client.emplace(server->port());
  run_until_closed();
  EXPECT_GT(client->received().size(), received_when_unblocked);
}

TEST_F(Idle, RefreshingItAllocatesNothingAndSetsNoKernelTimer) {
  start({.idle_timeout = 1h});
  const Client client{server->port()};
  constexpr int warm_up = 5;
  int round_trips = 0;
  std::size_t allocated = 0;
  std::size_t timer_calls = 0;
  const auto on_echo = [&](Ready) {
    char byte = 0;
    ASSERT_EQ(::recv(client.fd(), &byte, 1, MSG_DONTWAIT), 1);
    if (++round_trips == warm_up) {
      allocated = allocations();
      timer_calls = timer_system_calls;
    } else if (round_trips == warm_up + 1000) {
      allocated = allocations() - allocated;
      timer_calls = timer_system_calls - timer_calls;
      loop.stop();
    }
    client.send("x");
  };
  {
    const Watcher watcher{loop, client.fd(), Interest::read, on_echo};
    client.send("x");
    loop.run();
  }
  EXPECT_EQ(allocated, 0U);
  EXPECT_EQ(timer_calls, 0U);

  run_for(5ms);
  EXPECT_GT(timer_system_calls, 0U) << "the count must see the loop's calls";
}

}  // namespace
}  // namespace tickwheel::test
