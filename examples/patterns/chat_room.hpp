#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include <tickwheel/net.hpp>

namespace chat {

struct Options {
  std::uint16_t port = 0;
  tickwheel::Delay heartbeat = std::chrono::seconds{30};
  tickwheel::Delay send_timeout = std::chrono::seconds{5};
};

/// Sends each user's lines to all the others. A user must answer the line PING with PONG, or say
/// something, and must keep up with what is sent.
class Room {
 public:
  Room(tickwheel::EventLoop& loop, const Options& options)
      : send_timeout_{options.send_timeout},
        server_{loop,
                {.port = options.port,
                 .idle_timeout = std::nullopt,
                 .high_water_mark = 1,  // Whatever the kernel does not take at once is a backlog.
                 .heartbeat = {{.interval = options.heartbeat, .max_misses = 2}}},
                {.on_open = [this](Connection& user) { join(user); },
                 .on_data = [this](Connection& user, std::string_view bytes) { hear(user, bytes); },
                 .on_drain = [](Connection& user) { user.state<User>().send_timeout.cancel(); },
                 .on_close = [this](Connection& user, CloseReason why) { leave(user, why); },
                 .on_ping = [this](Connection& user) { send(user, "PING\n"); }}} {}

  [[nodiscard]] const tickwheel::Endpoint& endpoint() const { return server_.endpoint(); }

 private:
  using Connection = tickwheel::Connection;
  using CloseReason = tickwheel::CloseReason;

  static constexpr std::size_t longest_line = 4096;

  struct User {
    User(Connection& connection, std::uint64_t number)
        : name{"user" + std::to_string(number)},
          send_timeout{connection.timers(), [&connection] { connection.abort(); }} {}

    std::string name;
    std::string line;  // as much as has arrived
    tickwheel::Timer send_timeout;
  };

  void join(Connection& user) {
    user.emplace_state<User>(user, ++joined_);
    users_.insert(&user);
    tell_others(user, " joined\n");
  }

  void hear(Connection& user, std::string_view bytes) {
    std::string& line = user.state<User>().line;
    for (const char byte : bytes) {
      if (byte != '\n' && byte != '\r') {
        line += byte;
      }
      if (byte == '\n' || line.size() == longest_line) {
        if (!line.empty() && line != "PONG") {
          tell_others(user, ": " + line + '\n');
        }
        line.clear();
      }
    }
  }

  void leave(Connection& user, CloseReason why) {
    users_.erase(&user);
    tell_others(user, " left (" + std::string{to_string(why)} + ")\n");
  }

  void tell_others(Connection& about, const std::string& news) const {
    const std::string message = about.state<User>().name + news;
    for (Connection* user : users_) {
      if (user != &about) {
        send(*user, message);
      }
    }
  }

  void send(Connection& user, std::string_view message) const {
    tickwheel::Timer& timeout = user.state<User>().send_timeout;
    if (user.send(message) == tickwheel::SendResult::congested && !timeout.scheduled()) {
      timeout.start(send_timeout_);
    }
  }

  tickwheel::Delay send_timeout_;
  std::uint64_t joined_ = 0;
  std::set<Connection*> users_;
  tickwheel::TcpServer server_;  // Last, because its destructor calls on_close.
};

}  // namespace chat
