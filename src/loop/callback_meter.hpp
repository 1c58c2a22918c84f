#pragma once

#include <tickwheel/loop/loop_stats.hpp>

#include "alarm.hpp"

namespace tickwheel::detail {

/// Times callbacks that run back to back: the reading that starts one also ends the one before.
/// The last is ended by the destructor.
class CallbackMeter {
 public:
  CallbackMeter(LoopStats& stats, const Alarm& clock, CallbackKind kind) noexcept
      : stats_(stats), clock_(clock), kind_(kind) {}
  CallbackMeter(const CallbackMeter&) = delete;
  CallbackMeter& operator=(const CallbackMeter&) = delete;

  ~CallbackMeter() {
    if (timing_) {
      end_callback(clock_.now());
    }
  }

  void begin_callback() noexcept {
    const TimePoint now = clock_.now();
    if (timing_) {
      end_callback(now);
    }
    timing_ = true;
    began_ = now;
  }

  void begin_timer(TimePoint deadline) noexcept {
    begin_callback();
    // A deadline may lie so far back that the difference does not fit.
    const bool fits = deadline >= began_ - Duration::max();
    stats_.lateness.record(fits ? began_ - deadline : Duration::max());
  }

 private:
  void end_callback(TimePoint now) noexcept {
    if (now - began_ > stats_.slowest_callback) {
      stats_.slowest_callback = now - began_;
      stats_.slowest_kind = kind_;
    }
  }

  LoopStats& stats_;
  const Alarm& clock_;
  CallbackKind kind_;
  bool timing_ = false;
  TimePoint began_;
};

}  // namespace tickwheel::detail
