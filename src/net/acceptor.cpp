#include "net/acceptor.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

#include "net/descriptors.hpp"

namespace tickwheel::detail {
namespace {

// A flood of newcomers gets this many accepts, then the established connections get a turn. A turn
// may serve thousands of those, so with much less it is the newcomers that starve.
constexpr int accepts_per_turn = 256;

constexpr std::chrono::milliseconds retry_delay{50};

// Left free for the application, with one more for each thread that runs its handlers.
constexpr std::size_t reserved_descriptors = 16;

// Linux reports a queued connection's own failure through accept(); the next one may be fine.
bool spoils_one_connection(int error) noexcept {
  switch (error) {
    case ECONNABORTED:
    case EHOSTDOWN:
    case EHOSTUNREACH:
    case EINTR:
    case ENETDOWN:
    case ENETUNREACH:
    case ENONET:
    case ENOPROTOOPT:
    case EOPNOTSUPP:
    case EPROTO:
      return true;
    default:
      return false;
  }
}

}  // namespace

Acceptor::Acceptor(std::shared_ptr<ServerContext> context, FileDescriptor listener,
                   OnAccept on_accept)
    : context_{std::move(context)},
      listener_{std::move(listener)},
      on_accept_{std::move(on_accept)},
      watcher_{context_->home, listener_.get(), Interest::read, [this](Ready) { accept_batch(); }},
      resume_{context_->home.timers(), Lasting{[this] { watcher_.set_interest(Interest::read); }}} {
  keep_spare();
}

void Acceptor::close() noexcept {
  resume_.cancel();
  watcher_.set_interest(Interest::none);
  spare_.reset();
  listener_.reset();
}

void Acceptor::accept_batch() {
  const auto keep_alive = shared_from_this();
  for (int attempt = 0; attempt < accepts_per_turn && listener_; ++attempt) {
    Newcomer newcomer;
    const int error = accept_one(newcomer);
    if (error == 0) {
      admit_or_refuse(std::move(newcomer));
    }
    keep_spare();
    if (error == EAGAIN) {
      return;
    }
    if (error != 0 && !spoils_one_connection(error)) {
      pause(error);
      return;
    }
  }
}

// Returns 0 or the error.
int Acceptor::accept_one(Newcomer& newcomer) noexcept {
  for (;;) {
    socklen_t size = sizeof newcomer.peer;
    const int fd =
        ::accept4(listener_.get(), &newcomer.peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
      newcomer.socket.reset(fd);
      return 0;
    }
    if (errno != EMFILE || !spare_) {
      return errno;
    }
    spare_.reset();
  }
}

void Acceptor::admit_or_refuse(Newcomer newcomer) {
  ServerCounters& counters = context_->counters;
  if (const std::error_code cause = cause_to_refuse(newcomer.socket.get())) {
    ++counters.refused;
    reset_on_close(newcomer.socket.get());
    newcomer.socket.reset();
    keep_spare();  // before the handler can take its place
    report(cause);
  } else {
    newcomer.seat = counters.take_seat();
    on_accept_(std::move(newcomer));
  }
}

// Asking the kernel what is free, and not counting, covers whatever else the process holds or
// opens later, other servers' connections included, and follows a change of the limit.
std::error_code Acceptor::cause_to_refuse(int socket) const noexcept {
  const ServerOptions& options = context_->options;
  const std::size_t connections = context_->counters.connections;
  if (options.max_connections && connections >= *options.max_connections) {
    return std::make_error_code(std::errc::connection_refused);
  }
  const std::size_t limit = descriptor_limit();
  std::size_t reserve = std::min(reserved_descriptors + options.threads, limit / 4);
  if (connections == 0) {
    reserve /= 2;  // so that a crowd at one server does not shut another altogether
  }
  return has_free_descriptors(reserve, socket, limit)
             ? std::error_code{}
             : std::make_error_code(std::errc::too_many_files_open);
}

void Acceptor::keep_spare() noexcept {
  if (!spare_ && listener_) {
    spare_.reset(::fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0));
  }
}

// When not even a refusal is possible, the listener stays readable, so watching it would spin. The
// newcomers wait in the kernel's queue meanwhile.
void Acceptor::pause(int error) {
  resume_.start(retry_delay);
  watcher_.set_interest(Interest::none);
  report({error, std::generic_category()});
}

void Acceptor::report(std::error_code error) const {
  if (const auto& on_error = context_->handlers.on_accept_error) {
    on_error(error);
  }
}

}  // namespace tickwheel::detail
