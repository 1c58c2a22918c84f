#include "net/connection_set.hpp"

#include <utility>

#include "net/tcp_connection.hpp"

namespace tickwheel::detail {

void ServerSetup::rethrow_at_home(std::exception_ptr exception) const {
  home.post([exception = std::move(exception)] { std::rethrow_exception(exception); });
}

ConnectionSet::ConnectionSet(EventLoop& loop, std::shared_ptr<const ServerSetup> setup)
    : loop_{loop}, setup_{std::move(setup)} {}

void ConnectionSet::adopt(ConnectionId id, FileDescriptor socket, const SocketAddress& peer) {
  auto connection =
      std::make_shared<TcpConnection>(shared_from_this(), id, std::move(socket), peer);
  connections_.emplace(id, connection);
  connection->visit(handlers().on_open);
}

void ConnectionSet::visit(ConnectionId id, const std::function<void(Connection&)>& task) {
  if (const auto found = connections_.find(id); found != connections_.end()) {
    found->second->visit(task);
  }
}

void ConnectionSet::close_all(std::function<void()> on_empty) {
  on_empty_ = std::move(on_empty);
  for (const auto& [id, connection] : connections_) {
    connection->begin_close(CloseReason::stopped);
  }
  report_if_empty();
}

void ConnectionSet::drop_all() noexcept {
  while (!connections_.empty()) {
    try {
      connections_.begin()->second->drop();
    } catch (...) {
      setup_->rethrow_at_home(std::current_exception());
    }
  }
}

void ConnectionSet::forget(ConnectionId id) {
  connections_.erase(id);
  report_if_empty();
}

void ConnectionSet::report_if_empty() const {
  if (connections_.empty() && on_empty_) {
    on_empty_();
  }
}

}  // namespace tickwheel::detail
