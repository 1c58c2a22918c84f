#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "demo/clients.hpp"

namespace demo {

/// The child process that runs the clients. It outlives neither this object nor this process.
class ClientProcess {
 public:
  ClientProcess(const Plan& plan, std::uint16_t port);
  ClientProcess(const ClientProcess&) = delete;
  ClientProcess& operator=(const ClientProcess&) = delete;
  ~ClientProcess();

  [[nodiscard]] Board& board() noexcept { return *board_; }

  /// Does not wait.
  [[nodiscard]] bool has_exited();

  /// Empty unless it has been seen to exit with success.
  [[nodiscard]] std::optional<ClientResults> results() const;

 private:
  Board* board_;
  pid_t pid_;
  std::optional<int> status_;
};

}  // namespace demo
