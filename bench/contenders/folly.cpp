// folly's HHWheelTimer: four levels of 256 intrusive lists, driven by an EventBase.

#include <cstddef>

#include <folly/io/async/EventBase.h>
#include <folly/io/async/HHWheelTimer.h>

#include "harness/rows.hpp"
#include "harness/virtual_clock.hpp"
#include "workloads/slots.hpp"

namespace bench {
namespace {

/// The wheel adds a tick to each delay. Taking it off makes it hit the same tick as the others.
void schedule(folly::HHWheelTimer& wheel, folly::HHWheelTimer::Callback& node, Millis delay) {
  wheel.scheduleTimeout(&node, delay - Millis{1});
}

template <class Callable>
struct OneShot final : folly::HHWheelTimer::Callback {
  OneShot(folly::HHWheelTimer& /*wheel*/, Count count) : callback(count) {}
  void timeoutExpired() noexcept override { callback(); }

  Callable callback;
};

struct Periodic final : folly::HHWheelTimer::Callback {
  Periodic(folly::HHWheelTimer& host, Count count) : wheel(&host), callback(count) {}

  void timeoutExpired() noexcept override {
    schedule(*wheel, *this, period);
    callback();
  }

  folly::HHWheelTimer* wheel;
  Count callback;
  Millis period{};
};

template <class Node>
class Folly {
 public:
  static constexpr bool slots_hold_ids = false;

  explicit Folly(const Setup& setup) : clock_(setup), nodes_(setup, *wheel_, setup.callback) {}

  void start(std::size_t timer, Millis delay) { schedule(*wheel_, nodes_[timer], delay); }

  void start_every(std::size_t timer, Millis period) {
    nodes_[timer].period = period;
    start(timer, period);
  }

  void cancel(std::size_t timer) { nodes_[timer].cancelTimeout(); }
  void refresh(std::size_t timer, Millis delay) { start(timer, delay); }

  void tick() {
    VirtualClock::tick();
    base_.loopOnce(EVLOOP_NONBLOCK);
  }

  const auto& slots() const { return nodes_; }

 private:
  VirtualClock clock_;
  folly::EventBase base_{/*enableTimeMeasurement=*/false};
  folly::HHWheelTimer::UniquePtr wheel_ = folly::HHWheelTimer::newTimer(&base_, Millis{1});
  Slots<Node> nodes_;
};

Menu menu() {
  Row row;
  add_virtual_time<Folly<OneShot<Count>>, Folly<OneShot<WideCount>>, Folly<Periodic>>(row);
  add_real_clock(row);
  return {{"", row}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, "", bench::menu()); }
