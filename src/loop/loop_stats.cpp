#include <tickwheel/loop/loop_stats.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>

namespace tickwheel {

void LatenessHistogram::record(Duration lateness) noexcept {
  lateness = std::max(lateness, Duration::zero());
  ++buckets_[bucket_of(lateness)];
  ++count_;
  max_ = std::max(max_, lateness);
}

void LatenessHistogram::merge(const LatenessHistogram& other) noexcept {
  for (std::size_t bucket = 0; bucket < bucket_count; ++bucket) {
    buckets_[bucket] += other.buckets_[bucket];
  }
  count_ += other.count_;
  max_ = std::max(max_, other.max_);
}

Duration LatenessHistogram::percentile(double percent) const {
  if (std::isnan(percent) || percent < 0 || percent > 100) {
    throw std::invalid_argument("tickwheel: a percentile must be from 0 to 100");
  }
  const double rank = std::max(std::ceil(percent * static_cast<double>(count_) / 100), 1.0);
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < bucket_count; ++bucket) {
    seen += buckets_[bucket];
    if (static_cast<double>(seen) >= rank) {
      return std::min(largest_in(bucket), max_);
    }
  }
  return max_;
}

// Like a floating-point number: the sample's leading one and the precision_bits after it, on top
// of the number of low bits dropped. Samples too small to drop any get a bucket each.
std::size_t LatenessHistogram::bucket_of(Duration sample) noexcept {
  const auto value = static_cast<std::uint64_t>(sample.count());
  const auto dropped = static_cast<std::size_t>(std::bit_width(value >> (precision_bits + 1)));
  return (dropped << precision_bits) + static_cast<std::size_t>(value >> dropped);
}

Duration LatenessHistogram::largest_in(std::size_t bucket) noexcept {
  const std::size_t dropped = std::max(bucket >> precision_bits, std::size_t{1}) - 1;
  const std::uint64_t leading = bucket - (dropped << precision_bits);
  return Duration{static_cast<Duration::rep>(((leading + 1) << dropped) - 1)};
}

}  // namespace tickwheel
