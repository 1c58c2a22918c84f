#pragma once

// A cheap upper bound on the present.
//
// Reading `steady_clock` costs about 30 ns, and its fence keeps the cache misses of successive
// operations from overlapping. A deadline does not need the exact time, only one that is not too
// early. So for a few microseconds after a reading, the *window*, the time is estimated from the
// processor's cycle counter, at a rate that is too high on purpose.
//
// A counter that jumps, stops or differs between cores nearly always falls outside the window, and
// the reading that follows catches it out. One assumption remains: between two calls, the counter
// does not fall behind by more than `margin` and yet land inside the window.

#include <tickwheel/core/clock.hpp>
#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/time.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace tickwheel::detail {

/// The processor's counter, and the clock that it is measured against.
struct CycleCounter {
  static TimePoint now() noexcept { return steady_time(); }

#if defined(__GNUC__) && defined(__x86_64__)
  static bool is_invariant() noexcept {
    constexpr std::uint32_t extended_leaves = 0x8000'0000;
    constexpr std::uint32_t power_leaf = 0x8000'0007;
    constexpr std::uint32_t invariant_bit = 1U << 8;
    // A virtual machine traps each question.
    static const bool answer =
        ask(extended_leaves).eax >= power_leaf && (ask(power_leaf).edx & invariant_bit) != 0;
    return answer;
  }
  TICKWHEEL_INLINE static std::uint64_t count() noexcept { return __builtin_ia32_rdtsc(); }

 private:
  struct Registers {
    std::uint32_t eax, ebx, ecx, edx;
  };
  static Registers ask(std::uint32_t leaf) noexcept {
    Registers out{leaf, 0, 0, 0};
    __asm__ __volatile__("cpuid" : "+a"(out.eax), "=b"(out.ebx), "+c"(out.ecx), "=d"(out.edx));
    return out;
  }
#elif defined(__GNUC__) && defined(__aarch64__)
  /// The architecture fixes its rate.
  static bool is_invariant() noexcept { return true; }
  TICKWHEEL_INLINE static std::uint64_t count() noexcept {
    std::uint64_t value = 0;
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(value));
    return value;
  }
#else
  static bool is_invariant() noexcept { return false; }
  static std::uint64_t count() noexcept { return 0; }
#endif
};

/// For one thread at a time. `Source` is `CycleCounter`, or a test's stand-in.
template <class Source>
class BasicPresent {
 public:
  /// Up to this, an error of microseconds would show.
  static constexpr Duration longest_exact_delay = std::chrono::microseconds{100};
  static constexpr bool suits(Duration resolution) noexcept {
    return resolution >= std::chrono::microseconds{10};
  }

  constexpr explicit BasicPresent(Source source = {}) noexcept : source_{source} {}

  [[nodiscard]] TICKWHEEL_INLINE TimePoint deadline_after(Duration delay) noexcept {
    return saturating_add(delay > longest_exact_delay ? upper_bound() : source_.now(), delay);
  }

  /// Not before this call began, at most 5 µs after it returns, and not before the last answer.
  [[nodiscard]] TICKWHEEL_INLINE TimePoint upper_bound() noexcept {
    if (estimates_left_ != 0) [[likely]] {
      const std::uint64_t counted = source_.count() - stamp_;
      if (counted < window_counts_ && counted > counted_) [[likely]] {
        --estimates_left_;
        counted_ = counted;
        return estimate();
      }
    }
    return read();
  }

  [[nodiscard]] bool has_given_up() const noexcept { return given_up_; }

 private:
  /// An estimate is late by at most `margin + slowest_reading + window * (fastest - slowest)`.
  static constexpr Duration window{6'500};
  /// The processor may read the counter ahead of earlier instructions.
  static constexpr Duration margin{1'000};
  /// A slower one was interrupted, and the time before it would be counted twice.
  static constexpr Duration slowest_reading{500};
  /// The clock's rate over the rate learnt. NTP may have slewed it by a tenth either way, both then
  /// and now.
  static constexpr double fastest = 1.27;
  static constexpr double slowest = 0.78;
  /// Limits the harm of a counter that crawls.
  static constexpr std::uint32_t estimates_per_reading = 256;
  /// Calls further apart than this gain nothing from a window, and so leave the counter alone.
  static constexpr Duration busy_gap{2'000};
  static constexpr Duration learning_time{100'000};
  static constexpr double learning_tolerance = 1.02;
  static constexpr unsigned fraction_bits = 24;

  /// A reading of the clock, between two of the counter.
  struct Sample {
    std::uint64_t before;
    TimePoint time;
    std::uint64_t after;
  };

  [[nodiscard]] TICKWHEEL_INLINE TimePoint estimate() const noexcept {
    return std::max(floor_, after(base_, counted_ * scaled_rate_ >> fraction_bits));
  }

  TICKWHEEL_NOINLINE TimePoint read() noexcept {
    const bool window_was_used = counted_ != 0;
    if (window_was_used) {
      floor_ = estimate();
    }
    counted_ = 0;
    estimates_left_ = 0;
    TimePoint reading;
    if (busy_ && !given_up_) {
      const Sample sample{source_.count(), source_.now(), source_.count()};
      reading = sample.time;
      trusted_ ? check_and_open(sample) : learn(sample);
    } else {
      reading = source_.now();
    }
    const Duration gap = window_was_used ? 2 * window : busy_gap;
    busy_ = reading < last_reading_ + gap && source_.is_invariant();
    last_reading_ = reading;
    return floor_ = std::max(floor_, reading);
  }

  static double counts(std::uint64_t from, std::uint64_t to) noexcept {
    return static_cast<double>(static_cast<std::int64_t>(to - from));
  }
  static double nanoseconds(Duration length) noexcept {
    return static_cast<double>(length.count());
  }

  /// Trusts the counter once two spans in a row give the same rate.
  void learn(const Sample& sample) noexcept {
    if (sample.time < last_sample_.time + learning_time) {
      return;
    }
    const double fewest = counts(last_sample_.after, sample.before);
    const double most = counts(last_sample_.before, sample.after);
    const double rate = fewest > 0 && most <= fewest * learning_tolerance
                            ? nanoseconds(sample.time - last_sample_.time) / fewest
                            : 0;
    const bool fine_enough = rate > 0 && rate < nanoseconds(slowest_reading);
    trusted_ = fine_enough && std::max(rate, rate_) < std::min(rate, rate_) * learning_tolerance;
    rate_ = rate;
    last_sample_ = sample;
    if (trusted_) {
      scaled_rate_ = static_cast<std::uint64_t>(rate * fastest * (1U << fraction_bits)) + 1;
      window_counts_ = static_cast<std::uint64_t>(nanoseconds(window) / rate);
    }
  }

  void check_and_open(const Sample& sample) noexcept {
    const double elapsed = nanoseconds(sample.time - last_sample_.time);
    const double longest = counts(last_sample_.before, sample.after) * rate_ * fastest;
    const double shortest = counts(last_sample_.after, sample.before) * rate_ * slowest;
    given_up_ = elapsed > longest + nanoseconds(margin) || elapsed < shortest - nanoseconds(margin);
    if (elapsed > nanoseconds(window)) {  // or steps within the margin would never add up
      last_sample_ = sample;
    }
    const double took = counts(sample.before, sample.after) * rate_;
    if (!given_up_ && took >= 0 && took <= nanoseconds(slowest_reading)) {
      stamp_ = sample.before;
      base_ = sample.time + margin;
      estimates_left_ = estimates_per_reading;
    }
  }

  // The window.
  std::uint64_t stamp_ = 0;
  std::uint64_t window_counts_ = 0;
  /// From `stamp_` to the last estimate.
  std::uint64_t counted_ = 0;
  std::uint64_t scaled_rate_ = 0;
  TimePoint base_{};
  /// The last answer before this window. No later one may be earlier, or equal delays would swap.
  TimePoint floor_{};
  std::uint32_t estimates_left_ = 0;

  bool busy_ = false;
  bool trusted_ = false;
  bool given_up_ = false;
  /// Nanoseconds for each count.
  double rate_ = 0;
  TimePoint last_reading_{};
  Sample last_sample_{};
  [[no_unique_address]] Source source_;
};

using Present = BasicPresent<CycleCounter>;

}  // namespace tickwheel::detail
