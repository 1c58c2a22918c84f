#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include <tickwheel/tickwheel.hpp>

namespace tickwheel::test {

using namespace std::chrono_literals;

constexpr TimePoint at(Duration since_epoch) { return TimePoint{since_epoch}; }

/// A clock that reads what the test sets.
struct FakeClock {
  TimePoint reading{};

  Clock clock() {
    return {[](void* self) { return static_cast<FakeClock*>(self)->reading; }, this};
  }
};

/// The names of the callbacks that have run, in order.
class Log {
 public:
  void add(char name) { text_ += name; }
  auto adds(char name) {
    return [this, name] { add(name); };
  }
  /// What has run since the last call.
  std::string take() { return std::exchange(text_, {}); }

 private:
  std::string text_;
};

using Times = std::vector<Duration>;

/// A wheel with 1 ms ticks in manual time.
struct ManualRig : testing::Test {
  /// A callback that appends now() to `times`.
  auto notes_time() {
    return [this] { times.push_back(wheel.now().time_since_epoch()); };
  }

  Log log;
  Times times;
  Wheel wheel{{.clock = manual_time}};
};

/// A wheel with 1 ms ticks on a fake clock that starts at 0.
struct ClockRig : testing::Test {
  std::size_t advance_at(Duration reading, std::size_t budget = unlimited) {
    time.reading = at(reading);
    return wheel.advance(budget);
  }

  Log log;
  FakeClock time;
  Wheel wheel{{.clock = time.clock()}};
};

/// A move-only capture that calls `action` when it is destroyed.
template <class Action>
class OnRelease {
 public:
  explicit OnRelease(Action action) : action_{std::move(action)} {}
  OnRelease(OnRelease&& other) noexcept
      : action_{std::move(other.action_)}, armed_{std::exchange(other.armed_, false)} {}
  ~OnRelease() {
    if (armed_) {
      action_();
    }
  }

 private:
  Action action_;
  bool armed_ = true;
};

}  // namespace tickwheel::test
