#pragma once

// `Timer` objects and id timers as contenders.

#include <sys/epoll.h>

#include <chrono>
#include <cstddef>
#include <optional>

#include <tickwheel/tickwheel.hpp>

#include "workloads/contender.hpp"
#include "workloads/slots.hpp"

namespace bench {

/// A peer's tick on the real clock includes a poll, so the wheel's must too.
inline void poll_nothing() {
  static const int epoll = epoll_create1(EPOLL_CLOEXEC);
  epoll_event event{};
  epoll_wait(epoll, &event, 1, 0);
}

/// A wheel with no host, which the benchmark advances itself.
class OwnWheel {
 public:
  explicit OwnWheel(const Setup& setup, tickwheel::Duration resolution = Millis{1})
      : wheel({.resolution = resolution,
               .clock = setup.real_clock ? tickwheel::Clock{tickwheel::steady_time}
                                         : tickwheel::manual_time}),
        real_clock_(setup.real_clock) {}

  void tick() {
    if (real_clock_) {
      poll_nothing();
      wheel.advance();
    } else {
      wheel.advance_by(Millis{1});
    }
  }

  std::optional<tickwheel::TimePoint> next_wakeup() const { return wheel.next_wakeup(); }

  void wake(tickwheel::TimePoint wakeup) {
    if (real_clock_) {
      wheel.advance();
    } else {
      wheel.advance_to(wakeup);
    }
  }

 protected:
  tickwheel::Wheel wheel;

 private:
  bool real_clock_;
};

template <class Callable = Count, class Host = OwnWheel>
class TickwheelTimers : public Host {
 public:
  static constexpr bool slots_hold_ids = false;

  explicit TickwheelTimers(const Setup& setup, auto... for_host)
      : Host(setup, for_host...), timers(setup, this->wheel, Callable{setup.callback}) {}

  void start(std::size_t timer, tickwheel::Delay delay) { timers[timer].start(delay); }
  void start_every(std::size_t timer, Millis period) { timers[timer].start_every(period); }
  void cancel(std::size_t timer) { timers[timer].cancel(); }

  void refresh(std::size_t timer, Millis delay) {
    if (!timers[timer].touch()) {
      start(timer, delay);
    }
  }

  const auto& slots() const { return timers; }

 protected:
  Slots<tickwheel::Timer> timers;
};

template <class Callable = Count, class Host = OwnWheel>
class TickwheelIds : public Host {
 public:
  static constexpr bool slots_hold_ids = true;

  explicit TickwheelIds(const Setup& setup, auto... for_host)
      : Host(setup, for_host...), ids_(setup), callback_(setup.callback) {
    if (setup.preallocate && !setup.real_clock) {  // The real-clock rows have the defaults.
      this->wheel.reserve(setup.timers);
    }
  }

  void start(std::size_t timer, tickwheel::Delay delay) {
    ids_[timer] = this->wheel.schedule_after(delay, callback_);
  }

  void start_every(std::size_t timer, Millis period) {
    ids_[timer] = this->wheel.schedule_every(period, callback_);
  }

  void cancel(std::size_t timer) { this->wheel.cancel(ids_[timer]); }

  void refresh(std::size_t timer, Millis delay) {
    if (!this->wheel.reschedule_after(ids_[timer], delay)) {
      start(timer, delay);
    }
  }

  const auto& slots() const { return ids_; }

 private:
  Slots<tickwheel::TimerId> ids_;
  Callable callback_;
};

/// `Face` with a budget on each advance. Virtual time only.
template <class Face>
class WithBudget : public Face {
 public:
  using Face::Face;

  void tick() { this->wheel.advance_by(Millis{1}, budget); }
  void resume() { this->wheel.advance(budget); }

  bool unfinished() const {
    const std::optional<tickwheel::TimePoint> wakeup = this->wheel.next_wakeup();
    return wakeup && *wakeup <= this->wheel.now();
  }

 private:
  static constexpr std::size_t budget = 1'024;
};

/// `Face` with the resolution of an EventLoop.
template <class Face>
class WithFineTicks : public Face {
 public:
  explicit WithFineTicks(const Setup& setup) : Face(setup, std::chrono::microseconds{10}) {}
};

}  // namespace bench
