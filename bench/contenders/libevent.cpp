// libevent: a binary heap of pointers, and a queue for each duration declared as common.

#include <event2/event.h>
#include <event2/event_struct.h>
#include <event2/thread.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>

#include "harness/rows.hpp"
#include "harness/virtual_clock.hpp"
#include "workloads/slots.hpp"

namespace bench {
namespace {

/// Removes the events that are left when it goes, so it must be declared after them.
using BasePointer = std::unique_ptr<event_base, decltype(&event_base_free)>;

BasePointer make_base(int flags) {
  const std::unique_ptr<event_config, decltype(&event_config_free)> config{event_config_new(),
                                                                           event_config_free};
  event_config_set_flag(config.get(), flags);
  return {event_base_new_with_config(config.get()), event_base_free};
}

timeval to_timeval(Micros delay) { return {delay.count() / 1'000'000, delay.count() % 1'000'000}; }

/// `kind` is 0 for one-shot timers, or EV_PERSIST.
template <short kind>
class Libevent {
 public:
  static constexpr bool slots_hold_ids = false;

  /// The real-clock rows have the defaults, and so no common timeout.
  explicit Libevent(const Setup& setup) : Libevent(setup, !setup.real_clock) {}

  Libevent(const Setup& setup, bool use_common_timeout) : clock_(setup), events_(setup) {
    const auto count = [](evutil_socket_t, short, void* fired) {
      Count{static_cast<std::uint64_t*>(fired)}();
    };
    events_.for_each([&](event& timer) {
      event_assign(&timer, base_.get(), -1, kind, count, setup.callback.fired);
    });
    if (use_common_timeout && setup.shared_delay != Millis{}) {
      const timeval delay = to_timeval(setup.shared_delay);
      common_timeout_ = event_base_init_common_timeout(base_.get(), &delay);
    } else if (setup.preallocate) {
      grow_heap();
    }
  }

  void start(std::size_t timer, Millis delay) {
    if (common_timeout_ != nullptr) {
      event_add(&events_[timer], common_timeout_);
    } else {
      const timeval timeout = to_timeval(delay);
      event_add(&events_[timer], &timeout);
    }
  }

  void start_every(std::size_t timer, Millis period)
    requires(kind == EV_PERSIST)
  {
    start(timer, period);
  }

  void cancel(std::size_t timer) { event_del(&events_[timer]); }
  void refresh(std::size_t timer, Millis delay) { start(timer, delay); }

  void tick() {
    VirtualClock::tick();
    event_base_loop(base_.get(), EVLOOP_ONCE | EVLOOP_NONBLOCK);
  }

  const auto& slots() const { return events_; }

 private:
  /// The heap never shrinks.
  void grow_heap() {
    const timeval timeout = to_timeval(Millis{1});
    events_.for_each([&](event& timer) { event_add(&timer, &timeout); });
    events_.for_each([](event& timer) { event_del(&timer); });
  }

  VirtualClock clock_;
  Slots<event> events_;
  BasePointer base_ = make_base(EVENT_BASE_FLAG_NOLOCK);
  const timeval* common_timeout_ = nullptr;
};

struct WithCommonTimeout : Libevent<0> {
  explicit WithCommonTimeout(const Setup& setup) : Libevent(setup, true) {}
};

/// With the precise timer, libevent waits on a timerfd and does not use the coarse clock.
template <bool update_now>
class LibeventLoop {
 public:
  explicit LibeventLoop(LoopHandlers& handlers) : handlers_(handlers) {
    event_assign(&timer_, base_.get(), -1, 0, call, &handlers.on_timer);
  }

  void watch(int fd) {
    event_assign(&io_, base_.get(), fd, EV_READ | EV_PERSIST, call, &handlers_.on_readable);
    event_add(&io_, nullptr);
  }

  void arm(Micros wait) {
    if (update_now) {
      event_base_update_cache_time(base_.get());
    }
    const timeval timeout = to_timeval(wait);
    event_add(&timer_, &timeout);
  }

  void run() { event_base_dispatch(base_.get()); }
  void stop() { event_base_loopbreak(base_.get()); }

 private:
  static void call(evutil_socket_t /*fd*/, short /*events*/, void* handler) {
    (*static_cast<std::function<void()>*>(handler))();
  }

  LoopHandlers& handlers_;
  event timer_{};
  event io_{};
  BasePointer base_ = make_base(EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_PRECISE_TIMER);
};

/// Other threads take the base's lock. Unless `flags` ask for the precise timer they read the
/// coarse clock, which is quicker and lets timers run some milliseconds early.
template <int flags>
class LockedLibevent {
 public:
  struct Slot {
    explicit Slot(LockedLibevent& loop) {
      const auto count = [](evutil_socket_t, short, void* fired) {
        ++*static_cast<SharedCount*>(fired);
      };
      event_assign(&timer, loop.base_.get(), -1, 0, count, &loop.fired_);
    }
    event timer{};
  };

  explicit LockedLibevent(SharedCount& fired) : fired_(fired) {}

  void start(Slot& slot, Millis delay) {
    const timeval timeout = to_timeval(delay);
    event_add(&slot.timer, &timeout);
  }

  void cancel(Slot& slot) { event_del_noblock(&slot.timer); }

  /// Each call has reached the heap when it returns.
  void catch_up() {}

  void stop() {
    event_base_loopexit(base_.get(), nullptr);
    thread_.join();
  }

 private:
  SharedCount& fired_;
  int locking_ = checked(evthread_use_pthreads(), "evthread_use_pthreads");
  BasePointer base_ = make_base(flags);
  std::thread thread_{[this] { event_base_loop(base_.get(), EVLOOP_NO_EXIT_ON_EMPTY); }};
};

Menu menu() {
  Menu menu;
  add_virtual_time<Libevent<0>, Libevent<0>, Libevent<EV_PERSIST>>(menu[""]);
  add_real_clock(menu[""]);
  menu["common-timeout"]["refresh-real"] = on_real_clock(refresh<WithCommonTimeout>);
  add_lateness<LibeventLoop<false>>(menu[""]);
  add_lateness_after_work<LibeventLoop<true>>(menu["fresh-now"]);
  add_cross_thread<LockedLibevent<0>>(menu[""]);
  add_cross_thread<LockedLibevent<EVENT_BASE_FLAG_PRECISE_TIMER>>(menu["precise"]);
  return menu;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::serve(argc, argv, event_get_version(), bench::menu());
}
