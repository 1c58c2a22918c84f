#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tickwheel::detail {

/// Lists that every producer writes to come in this many copies, each on cache lines of its own.
inline constexpr std::uint32_t shard_count = 16;
/// Two lines of 64 bytes, since processors fetch them in pairs.
inline constexpr std::size_t shard_alignment = 128;

/// Threads are dealt to the shards in turn. Sharing one costs speed and nothing else.
inline std::uint32_t shard_of_this_thread() noexcept {
  static std::atomic<std::uint32_t> dealt{0};
  thread_local std::uint32_t shard = shard_count;
  if (shard == shard_count) [[unlikely]] {
    shard = dealt.fetch_add(1, std::memory_order_relaxed) % shard_count;  // orders nothing
  }
  return shard;
}

}  // namespace tickwheel::detail
