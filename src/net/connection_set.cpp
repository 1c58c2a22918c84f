#include "net/connection_set.hpp"

#include <exception>
#include <utility>

#include "net/tcp_connection.hpp"

namespace tickwheel::detail {

ConnectionSet::ConnectionSet(EventLoop& loop, std::shared_ptr<ServerContext> context)
    : loop_{loop}, context_{std::move(context)} {}

void ConnectionSet::adopt(ConnectionId id, Newcomer newcomer) {
  auto connection = std::make_shared<TcpConnection>(shared_from_this(), id, std::move(newcomer));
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
      context_->rethrow_at_home(std::current_exception());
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
