#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <tickwheel/schemes.hpp>

#include "workloads/contender.hpp"
#include "workloads/slots.hpp"

namespace tool::compare {

/// Any scheme, as a contender in the benchmark's workloads.
class Managed {
 public:
  /// The workloads construct their contender from a `Setup` alone, so the rest is chosen here.
  /// Each cell has a process to itself.
  struct Choice {
    std::string scheme;
    /// At this tick, time jumps by `overtime`. 0 for never.
    std::uint64_t overtime_at;
    bench::Millis overtime;
  };
  static inline Choice chosen{};

  static constexpr bool slots_hold_ids = true;

  explicit Managed(const bench::Setup& setup)
      : manager_(tickwheel::make_timer_manager(chosen.scheme, {.clock = tickwheel::manual_time})),
        ids_(setup),
        callback_(setup.callback) {}

  void start(std::size_t timer, bench::Millis delay) {
    ids_[timer] = manager_->schedule_after(delay, callback_);
  }

  void start_every(std::size_t timer, bench::Millis period) {
    ids_[timer] = manager_->schedule_every(period, callback_);
  }

  void cancel(std::size_t timer) { manager_->cancel(ids_[timer]); }

  void refresh(std::size_t timer, bench::Millis delay) {
    if (!manager_->reschedule_after(ids_[timer], delay)) {
      start(timer, delay);
    }
  }

  void tick() {
    manager_->advance_by(bench::Millis{1});
    if (++ticks_ == chosen.overtime_at) {
      manager_->advance_by(chosen.overtime);
    }
  }

  void advance_to(bench::Millis time) { manager_->advance_to(tickwheel::TimePoint{time}); }

  const auto& slots() const { return ids_; }

 private:
  std::unique_ptr<tickwheel::TimerManager> manager_;
  bench::Slots<tickwheel::TimerId> ids_;
  bench::Count callback_;
  std::uint64_t ticks_ = 0;
};

/// How much later than its tick a scheme may run a timer of this delay.
inline bench::Millis allowed_lateness(const std::string& scheme, bench::Millis delay) {
  return scheme == "linux" ? delay * 8 / 63 : bench::Millis{};
}

}  // namespace tool::compare
