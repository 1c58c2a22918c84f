#include "net/acceptor.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <utility>

namespace tickwheel::detail {
namespace {

// A flood of newcomers gets this many accepts, then the established connections get a turn. A turn
// may serve thousands of those, so with much less it is the newcomers that starve.
constexpr int accepts_per_turn = 256;

constexpr std::chrono::milliseconds retry_delay{50};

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

Acceptor::Acceptor(EventLoop& loop, FileDescriptor listener, OnAccept on_accept, OnError on_error)
    : listener_{std::move(listener)},
      on_accept_{std::move(on_accept)},
      on_error_{std::move(on_error)},
      watcher_{loop, listener_.get(), Interest::read, [this](Ready) { accept_batch(); }},
      resume_{loop.timers(), [this] { watcher_.set_interest(Interest::read); }} {}

void Acceptor::close() noexcept {
  resume_.cancel();
  watcher_.set_interest(Interest::none);
  listener_.reset();
}

void Acceptor::accept_batch() {
  const auto keep_alive = shared_from_this();
  for (int attempt = 0; attempt < accepts_per_turn && listener_; ++attempt) {
    SocketAddress peer{};
    socklen_t size = sizeof peer;
    const int fd = ::accept4(listener_.get(), &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
      on_accept_(FileDescriptor{fd}, peer);
    } else if (errno == EAGAIN) {
      return;
    } else if (!spoils_one_connection(errno)) {
      pause(errno);
      return;
    }
  }
}

// Out of descriptors or memory, the listener stays readable, so watching it would spin. The
// newcomers wait in the kernel's queue meanwhile.
void Acceptor::pause(int error) {
  resume_.start(retry_delay);
  watcher_.set_interest(Interest::none);
  if (on_error_) {
    on_error_({error, std::generic_category()});
  }
}

}  // namespace tickwheel::detail
