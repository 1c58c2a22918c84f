#pragma once

#include <functional>
#include <memory>
#include <system_error>

#include <tickwheel/loop/event_loop.hpp>
#include <tickwheel/loop/watcher.hpp>

#include "net/socket.hpp"

namespace tickwheel::detail {

/// Takes connections off a listening socket. Shared ownership lets its callbacks drop it.
class Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  using OnAccept = std::function<void(FileDescriptor, const SocketAddress&)>;
  using OnError = std::function<void(std::error_code)>;

  Acceptor(EventLoop& loop, FileDescriptor listener, OnAccept on_accept, OnError on_error);

  /// Frees the port. No callback starts afterwards.
  void close() noexcept;

 private:
  void accept_batch();
  void pause(int error);

  FileDescriptor listener_;
  OnAccept on_accept_;
  OnError on_error_;
  Watcher watcher_;
  Timer resume_;
};

}  // namespace tickwheel::detail
