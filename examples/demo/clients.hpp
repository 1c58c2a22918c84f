#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "demo/lateness.hpp"
#include "demo/plan.hpp"

namespace demo {

/// What the clients saw. Each that connected ends up in exactly one of the six groups.
struct ClientResults {
  std::size_t connected = 0;

  std::size_t idle_closed = 0;        ///< Fell silent, and was closed after the timeout.
  std::size_t idle_closed_early = 0;  ///< Fell silent, and was closed before the timeout.
  std::size_t idle_left_open = 0;     ///< Fell silent, and was never closed.
  std::size_t live_kept = 0;          ///< Talked to the end, and is still open.
  std::size_t live_closed = 0;        ///< Was closed though it spoke in time.
  std::size_t starved = 0;  ///< Meant to talk, but a busy machine kept it from speaking in time.

  std::size_t echoes = 0;
  std::size_t bad_echoes = 0;  ///< Wrong, unasked for, or never received.
  Lateness close_lateness;     ///< Of `idle_closed`: from the timeout to seeing the close.
};

/// Memory shared by the two processes.
struct Board {
  std::atomic<std::size_t> accepted = 0;  ///< By the server; it only paces the connecting.
  std::atomic<std::size_t> echoes = 0;
  std::atomic<std::size_t> idle_closed = 0;
  ClientResults results;  ///< Valid once the client process has exited with success.
};

/// Plays every client of the plan against 127.0.0.1:`port`. It uses plain sockets, epoll and the
/// clock, and none of tickwheel, so that it shares no fault with what it judges.
void run_clients(const Plan& plan, std::uint16_t port, Board& board);

}  // namespace demo
