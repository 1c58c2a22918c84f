#pragma once

// tickwheel: the production Wheel, which has its own ids, periods and re-entrancy.
//
//   start O(1)    stop O(1)    tick O(1), with cascades spread over the ticks before    expiry O(1)

#include <tickwheel/core/wheel.hpp>
#include <tickwheel/schemes/timer_manager.hpp>

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "schemes/refusals.hpp"

namespace tickwheel::detail::scheme {

class WheelManager final : public TimerManager {
 public:
  explicit WheelManager(const WheelOptions& options) : wheel_{options} {}

  TimerId schedule_after(Delay delay, Callback callback) override {
    return wheel_.schedule_after(delay, std::move(callback));
  }
  TimerId schedule_at(TimePoint deadline, Callback callback) override {
    return wheel_.schedule_at(deadline, std::move(callback));
  }
  TimerId schedule_every(Delay period, Callback callback, PeriodicOptions options) override {
    return wheel_.schedule_every(period, std::move(callback), options);
  }

  bool cancel(TimerId id) noexcept override { return wheel_.cancel(id); }
  bool reschedule_after(TimerId id, Delay delay) override {
    return wheel_.reschedule_after(id, delay);
  }
  bool reschedule_at(TimerId id, TimePoint deadline) override {
    return wheel_.reschedule_at(id, deadline);
  }

  [[nodiscard]] std::optional<TimePoint> deadline(TimerId id) const noexcept override {
    return wheel_.deadline(id);
  }
  [[nodiscard]] std::vector<TimerId> in_deadline_order(std::size_t /*limit*/) const override {
    refuse_traversal();
  }

  std::size_t advance(std::size_t budget) override { return wheel_.advance(budget); }
  std::size_t advance_to(TimePoint time, std::size_t budget) override {
    return wheel_.advance_to(time, budget);
  }
  std::size_t advance_by(Delay delay, std::size_t budget) override {
    return wheel_.advance_by(delay, budget);
  }

  [[nodiscard]] std::optional<TimePoint> next_wakeup() const noexcept override {
    return wheel_.next_wakeup();
  }
  [[nodiscard]] TimePoint now() const override { return wheel_.now(); }
  [[nodiscard]] Duration resolution() const noexcept override { return wheel_.resolution(); }
  [[nodiscard]] std::size_t size() const noexcept override { return wheel_.size(); }

 private:
  Wheel wheel_;
};

}  // namespace tickwheel::detail::scheme
