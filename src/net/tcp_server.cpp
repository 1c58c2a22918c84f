#include <tickwheel/net/tcp_server.hpp>

#include <atomic>
#include <bit>
#include <stdexcept>
#include <utility>
#include <vector>

#include <tickwheel/core/detail/issuer.hpp>

#include "net/acceptor.hpp"
#include "net/connection_set.hpp"
#include "net/worker.hpp"

namespace tickwheel {
namespace {

constexpr std::size_t max_threads = 1024;

// An id is a serial number that all servers draw from, and below that the index of its thread.
// The random start sets apart the ids of another process, or of another copy of the library.
ConnectionId issue_connection_id(std::size_t thread) noexcept {
  constexpr auto serial_bits = 64U - static_cast<unsigned>(std::bit_width(max_threads - 1));
  static std::atomic<std::uint64_t> next_serial{detail::random_first_generation(serial_bits)};
  return ConnectionId{next_serial++ * max_threads + thread};
}

std::size_t thread_of(ConnectionId id) noexcept {
  return static_cast<std::size_t>(static_cast<std::uint64_t>(id) % max_threads);
}

void require(bool holds, const std::string& rule) {
  if (!holds) {
    throw std::invalid_argument("tickwheel: " + rule);
  }
}

void validate(const ServerOptions& options) {
  require(!options.idle_timeout || options.idle_timeout->duration() > Duration::zero(),
          "idle_timeout must be positive, or std::nullopt for none");
  require(options.close_timeout.duration() > Duration::zero(), "close_timeout must be positive");
  require(!options.request_timeout || options.request_timeout->duration() > Duration::zero(),
          "request_timeout must be positive, or std::nullopt for none");
  require(options.max_connections != 0U, "max_connections must be positive");
  require(options.max_total_buffered != 0U, "max_total_buffered must be positive");
  require(options.high_water_mark > 0, "high_water_mark must be positive");
  require(options.high_water_mark <= options.max_buffered,
          "high_water_mark (" + std::to_string(options.high_water_mark) +
              ") must not exceed max_buffered (" + std::to_string(options.max_buffered) + ")");
  require(options.threads <= max_threads, "threads must be at most " + std::to_string(max_threads) +
                                              ", not " + std::to_string(options.threads));
}

// Now, and not when the first connection arrives, perhaps on another thread.
void validate_heartbeat(const HeartbeatOptions& heartbeat, Duration resolution) {
  require(heartbeat.interval.duration() >= resolution,
          "heartbeat.interval must be at least the resolution of the connections' loop");
  require(heartbeat.max_misses > 0, "heartbeat.max_misses must be at least 1");
}

}  // namespace

namespace detail {

/// Joins an acceptor to the loops that serve its connections. What it posts to its home loop may
/// run after it is gone, and so holds it weakly.
class Server : public std::enable_shared_from_this<Server> {
 public:
  explicit Server(std::shared_ptr<ServerContext> context)
      : context_{std::move(context)}, awaiting_workers_{context_->home.timers(), Lasting{[] {}}} {}

  void start() {
    const ServerOptions& options = context_->options;
    FileDescriptor listener = listen_on({options.host, options.port});
    endpoint_ = local_endpoint(listener.get());
    if (options.threads == 0) {
      local_ = std::make_shared<ConnectionSet>(context_->home, context_);
    }
    for (; running_workers_ < options.threads; ++running_workers_) {
      workers_.push_back(std::make_unique<Worker>(
          context_, [this] { at_home([](Server& server) { server.on_worker_exit(); }); }));
    }
    acceptor_ = std::make_shared<Acceptor>(
        context_, std::move(listener), [this](Newcomer newcomer) { deal(std::move(newcomer)); });
  }

  void stop() {
    at_home([](Server& server) { server.close_gracefully(); });
  }

  void close_now() noexcept {
    accepting_ = false;
    acceptor_->close();
    if (local_) {
      local_->drop_all();
    }
    // All are joined before any is destroyed, as one's on_close may post to another.
    for (const auto& worker : workers_) {
      worker->join();
    }
  }

  void post(ConnectionId id, std::function<void(Connection&)> task) {
    auto visit = [id, task = std::move(task)](ConnectionSet& set) { set.visit(id, task); };
    if (local_) {
      at_home([visit = std::move(visit)](Server& server) { visit(*server.local_); });
    } else {
      worker_of(id).post(std::move(visit));
    }
  }

  [[nodiscard]] const Endpoint& endpoint() const noexcept { return endpoint_; }
  [[nodiscard]] ServerStats stats() const noexcept { return context_->counters.read(); }

 private:
  template <class Task>
  void at_home(Task task) {
    context_->home.post([weak = weak_from_this(), task = std::move(task)] {
      if (const auto server = weak.lock()) {
        task(*server);
      }
    });
  }

  Worker& worker_of(ConnectionId id) {
    // Another server's id may name a thread that this one lacks. No worker knows such an id.
    return *workers_[thread_of(id) % workers_.size()];
  }

  void deal(Newcomer newcomer) {
    const ConnectionId id = issue_connection_id(next_worker_);
    if (local_) {
      local_->adopt(id, std::move(newcomer));
      return;
    }
    next_worker_ = (next_worker_ + 1) % workers_.size();
    worker_of(id).post([id, newcomer = std::move(newcomer)](ConnectionSet& set) mutable {
      set.adopt(id, std::move(newcomer));
    });
  }

  void close_gracefully() {
    if (!std::exchange(accepting_, false)) {
      return;
    }
    acceptor_->close();
    if (local_) {
      local_->close_all();
      return;
    }
    awaiting_workers_.start(Duration::max());
    for (const auto& worker : workers_) {
      worker->stop();
    }
  }

  void on_worker_exit() {
    if (--running_workers_ == 0) {
      awaiting_workers_.cancel();
    }
  }

  // These four do not change after start(), so any thread may read them.
  std::shared_ptr<ServerContext> context_;
  Endpoint endpoint_;
  std::shared_ptr<ConnectionSet> local_;  // null exactly if there are workers
  std::vector<std::unique_ptr<Worker>> workers_;

  std::shared_ptr<Acceptor> acceptor_;
  Timer awaiting_workers_;  // never due; it keeps the home loop running while they close
  std::size_t running_workers_ = 0;
  std::size_t next_worker_ = 0;
  bool accepting_ = true;
};

}  // namespace detail

TcpServer::TcpServer(EventLoop& loop, ServerOptions options, ServerHandlers handlers) {
  validate(options);
  if (options.heartbeat) {
    validate_heartbeat(*options.heartbeat, options.threads == 0 ? loop.timers().resolution()
                                                                : options.thread_loop.resolution);
  }
  server_ = std::make_shared<detail::Server>(
      std::make_shared<detail::ServerContext>(loop, std::move(options), std::move(handlers)));
  server_->start();
}

TcpServer::~TcpServer() { server_->close_now(); }

const Endpoint& TcpServer::endpoint() const noexcept { return server_->endpoint(); }

ServerStats TcpServer::stats() const noexcept { return server_->stats(); }

void TcpServer::stop() { server_->stop(); }

void TcpServer::post(ConnectionId id, std::function<void(Connection&)> task) {
  if (!task) {
    throw std::invalid_argument("tickwheel: TcpServer::post needs a task");
  }
  server_->post(id, std::move(task));
}

}  // namespace tickwheel
