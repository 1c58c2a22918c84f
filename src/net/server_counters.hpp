#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <tickwheel/net/server_stats.hpp>

namespace tickwheel::detail {

struct VacateSeat {
  void operator()(std::atomic<std::size_t>* connections) const noexcept { --*connections; }
};

/// Counts as one connection for as long as it is held, also on the way to another thread.
using Seat = std::unique_ptr<std::atomic<std::size_t>, VacateSeat>;

/// `ServerStats`, for every thread to write.
struct ServerCounters {
  std::atomic<std::size_t> connections;
  std::atomic<std::size_t> output_memory;
  std::atomic<std::uint64_t> accepted;
  std::atomic<std::uint64_t> refused;
  std::array<std::atomic<std::uint64_t>, close_reason_count> closed_by_reason;

  [[nodiscard]] Seat take_seat() noexcept {
    ++accepted;
    ++connections;
    return Seat{&connections};
  }

  void count_close(CloseReason reason) noexcept {
    ++closed_by_reason[static_cast<std::size_t>(reason)];
  }

  [[nodiscard]] ServerStats read() const noexcept {
    ServerStats stats{.connections = connections,
                      .output_memory = output_memory,
                      .accepted = accepted,
                      .refused = refused};
    std::ranges::copy(closed_by_reason, stats.closed_by_reason.begin());
    return stats;
  }
};

}  // namespace tickwheel::detail
