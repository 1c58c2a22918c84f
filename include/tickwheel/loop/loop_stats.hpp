#pragma once

#include <tickwheel/core/time.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace tickwheel {

/// Counts durations of any size in fixed memory, to within 1/32 of their value.
class LatenessHistogram {
 public:
  /// Adds one sample. A negative one counts as zero.
  void record(Duration lateness) noexcept;

  /// Adds every sample of `other`, as when summing up several loops.
  void merge(const LatenessHistogram& other) noexcept;

  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }

  /// The largest sample, exactly; zero if there is none.
  [[nodiscard]] Duration max() const noexcept { return max_; }

  /// The duration that `percent` of the samples do not exceed, rounded up; zero if there is none.
  /// `percentile(50)` is the median. Throws `std::invalid_argument` outside 0 to 100.
  [[nodiscard]] Duration percentile(double percent) const;

 private:
  // Each power of two is cut into 2^precision_bits buckets of equal width.
  static constexpr unsigned precision_bits = 5;
  static constexpr std::size_t bucket_count = std::size_t{64 - precision_bits} << precision_bits;

  static std::size_t bucket_of(Duration sample) noexcept;
  static Duration largest_in(std::size_t bucket) noexcept;

  std::uint64_t count_ = 0;
  Duration max_ = Duration::zero();
  std::array<std::uint64_t, bucket_count> buckets_{};
};

enum class CallbackKind { none, watcher, timer, post };

struct LoopStats {
  /// From each timer's deadline, as asked for, to the start of its callback.
  LatenessHistogram lateness;
  /// The longest that one callback held the loop, and what it was.
  Duration slowest_callback = Duration::zero();
  CallbackKind slowest_kind = CallbackKind::none;
  /// How often the loop came back from waiting in the kernel. Polls that cannot sleep are left out.
  std::uint64_t wakeups = 0;
};

}  // namespace tickwheel
