#pragma once

#include <functional>
#include <memory>
#include <system_error>

#include <tickwheel/loop/event_loop.hpp>
#include <tickwheel/loop/watcher.hpp>

#include "net/newcomer.hpp"
#include "net/server_context.hpp"

namespace tickwheel::detail {

/// Takes newcomers off a listening socket, and resets those for which there is no room. Shared
/// ownership lets its callbacks drop it.
class Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  using OnAccept = std::function<void(Newcomer)>;

  Acceptor(std::shared_ptr<ServerContext> context, FileDescriptor listener, OnAccept on_accept);

  /// Frees the port. No callback starts afterwards.
  void close() noexcept;

 private:
  void accept_batch();
  int accept_one(Newcomer& newcomer) noexcept;
  void admit_or_refuse(Newcomer newcomer);
  [[nodiscard]] std::error_code cause_to_refuse(int socket) const noexcept;
  void keep_spare() noexcept;
  void pause(int error);
  void report(std::error_code error) const;

  std::shared_ptr<ServerContext> context_;
  FileDescriptor listener_;
  FileDescriptor spare_;  // given up to answer a newcomer when the process has no other
  OnAccept on_accept_;
  Watcher watcher_;
  Timer resume_;
};

}  // namespace tickwheel::detail
