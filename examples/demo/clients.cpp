#include "demo/clients.hpp"

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <vector>

#include "demo/system.hpp"

namespace demo {
namespace {

// Overflowing the server's accept queue would stall connect() for a second.
std::size_t max_unaccepted() {
  std::size_t queue = 0;
  std::ifstream{"/proc/sys/net/core/somaxconn"} >> queue;
  return std::clamp<std::size_t>(queue, 128, 1024);
}

constexpr int messages_per_timeout = 3;

// A client sends one byte at a time and waits for its echo.
struct Client {
  std::optional<Descriptor> socket;
  // The server has certainly had traffic since this moment, so a close seen before
  // `heard_since + idle` is early however busy the machine is.
  TimePoint heard_since{};
  TimePoint last_send{};
  TimePoint silent_from = TimePoint::max();
  char message = 0;
  bool awaits_echo = false;

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only an open client sends or receives
  [[nodiscard]] int fd() const { return socket.value().get(); }
  [[nodiscard]] bool falls_silent() const { return silent_from != TimePoint::max(); }
};

class Crowd {
 public:
  Crowd(const Plan& plan, std::uint16_t port, Board& board)
      : plan_{plan}, port_{port}, board_{board}, clients_(plan.connections) {}

  void run() {
    TimePoint give_up = Clock::now() + plan_.patience;
    const auto in_time = [&] { return Clock::now() < give_up; };
    while (results_.connected < clients_.size() && in_time()) {
      connect_some();
      speak();
      listen();
    }
    const TimePoint end = assign_silences();
    give_up = end + plan_.patience;
    while ((Clock::now() < end || silent_open_ > 0) && in_time()) {
      speak();
      listen();
    }
    const TimePoint last_echo_due = Clock::now() + plan_.patience / 4;
    while (awaited_echoes_ > 0 && Clock::now() < last_echo_due) {
      listen();
    }
    publish();
  }

 private:
  void connect_some() {
    const std::size_t limit = std::min(clients_.size(), board_.accepted + max_unaccepted_);
    for (; results_.connected < limit; ++results_.connected) {
      connect(clients_[results_.connected]);
    }
  }

  void connect(Client& client) {
    const int fd = client.socket.emplace(check(::socket(AF_INET, SOCK_STREAM, 0), "socket")).get();
    sockaddr_in server{};
    server.sin_family = AF_INET;
    server.sin_port = htons(port_);
    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    client.heard_since = Clock::now();
    check(::connect(fd, reinterpret_cast<const sockaddr*>(&server), sizeof server), "connect");
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &client}};
    check(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
  }

  // Spreads the moments of falling silent evenly. Returns when the last timeout is due.
  TimePoint assign_silences() {
    const TimePoint now = Clock::now();
    const TimePoint first = now + plan_.idle / 2;
    const TimePoint last = now + plan_.length - plan_.idle;
    for (std::size_t index = 1; index < clients_.size(); index += 2) {
      if (clients_[index].socket) {
        clients_[index].silent_from = first + share(last - first, index);
        ++silent_open_;
      }
    }
    return last + plan_.idle;
  }

  [[nodiscard]] Duration share(Duration whole, std::size_t parts) const {
    return whole / static_cast<Duration::rep>(clients_.size()) * static_cast<Duration::rep>(parts);
  }

  // Clients take turns at an even pace. After a stall, one round makes up for all that were missed.
  void speak() {
    const Duration round = plan_.idle / messages_per_timeout;
    const TimePoint now = Clock::now();
    for (next_turn_ = std::max(next_turn_, now - round); next_turn_ <= now;
         next_turn_ += share(round, 1)) {
      Client& client = clients_[turns_++ % clients_.size()];
      if (client.socket && !client.awaits_echo && now < client.silent_from) {
        send(client);
      }
    }
  }

  void send(Client& client) {
    ++client.message;
    client.last_send = Clock::now();
    if (::send(client.fd(), &client.message, 1, MSG_NOSIGNAL | MSG_DONTWAIT) != 1) {
      on_closed(client);
      return;
    }
    client.awaits_echo = true;
    ++awaited_echoes_;
    // A message sent too near the timeout may cross the close; then only its echo proves anything.
    if (Clock::now() < client.heard_since + plan_.idle * 3 / 4) {
      client.heard_since = client.last_send;
    }
  }

  void listen() {
    std::array<epoll_event, 1024> events;
    const int ready = ::epoll_wait(epoll_.get(), events.data(), events.size(), 1);
    for (int index = 0; index < ready; ++index) {
      receive(*static_cast<Client*>(events[static_cast<std::size_t>(index)].data.ptr));
    }
  }

  void receive(Client& client) {
    char echo = 0;
    const ssize_t got = ::recv(client.fd(), &echo, 1, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN)) {
      on_closed(client);
    } else if (got == 1 && client.awaits_echo && echo == client.message) {
      client.awaits_echo = false;
      client.heard_since = client.last_send;
      --awaited_echoes_;
      board_.echoes = ++results_.echoes;
    } else if (got == 1) {
      ++results_.bad_echoes;
    }
  }

  void on_closed(Client& client) {
    const TimePoint now = Clock::now();
    const Duration lateness = now - (client.heard_since + plan_.idle);
    const bool early = lateness < Duration::zero();
    const bool was_ignored = client.awaits_echo && client.heard_since == client.last_send;
    if (was_ignored || (early && now < client.silent_from)) {
      ++results_.live_closed;
    } else if (early) {
      ++results_.idle_closed_early;
    } else if (now < client.silent_from) {
      ++results_.starved;
    } else {
      board_.idle_closed = ++results_.idle_closed;
      close_lateness_.push_back(lateness);
    }
    awaited_echoes_ -= client.awaits_echo ? 1U : 0U;
    silent_open_ -= client.falls_silent() ? 1U : 0U;
    client.socket.reset();
  }

  void publish() {
    for (const Client& client : clients_) {
      if (client.socket) {
        ++(client.falls_silent() ? results_.idle_left_open : results_.live_kept);
      }
    }
    results_.bad_echoes += awaited_echoes_;
    results_.close_lateness = summarize(close_lateness_);
    board_.results = results_;
  }

  Plan plan_;
  std::uint16_t port_;
  Board& board_;
  std::vector<Client> clients_;
  std::size_t max_unaccepted_ = max_unaccepted();
  Descriptor epoll_{check(::epoll_create1(0), "epoll_create1")};
  TimePoint next_turn_ = Clock::now();
  std::size_t turns_ = 0;
  std::size_t awaited_echoes_ = 0;
  std::size_t silent_open_ = 0;  // open clients that are, or will be, silent
  ClientResults results_;
  std::vector<Duration> close_lateness_;
};

}  // namespace

void run_clients(const Plan& plan, std::uint16_t port, Board& board) {
  Crowd{plan, port, board}.run();
}

}  // namespace demo
