// libev: a 4-ary heap of pointers with cached deadlines.

#include <ev.h>

#include <chrono>
#include <memory>
#include <string>

#include "harness/rows.hpp"
#include "harness/virtual_clock.hpp"
#include "workloads/slots.hpp"

namespace bench {
namespace {

using LoopPointer = std::unique_ptr<struct ev_loop, decltype(&ev_loop_destroy)>;

LoopPointer make_loop() { return {ev_loop_new(EVBACKEND_EPOLL), ev_loop_destroy}; }

/// libev compares doubles strictly. Aiming half a tick short makes it hit the same tick as others.
constexpr double half_tick = 0.0005;

double seconds(Millis delay) { return static_cast<double>(delay.count()) * 0.001; }
double timeout(Millis delay) { return seconds(delay) - half_tick; }

void count(ev_timer* timer) { Count{static_cast<std::uint64_t*>(timer->data)}(); }

/// `Watcher` is an ev_timer, with the `expire` function that it calls.
template <class Watcher>
class Libev {
 public:
  static constexpr bool slots_hold_ids = false;

  explicit Libev(const Setup& setup) : clock_(setup), watchers_(setup) {
    watchers_.for_each([&](ev_timer& watcher) {
      ev_timer_init(&watcher, Watcher::expire, 0, 0);
      watcher.data = setup.callback.fired;
    });
    if (setup.preallocate) {
      grow_arrays();
    }
    ev_now_update(loop());
  }

  void start(std::size_t timer, Millis delay) { arm(timer, timeout(delay), 0); }

  void start_every(std::size_t timer, Millis period) {
    arm(timer, timeout(period), seconds(period));
  }

  void cancel(std::size_t timer) { ev_timer_stop(loop(), &watchers_[timer]); }

  void refresh(std::size_t timer, Millis delay) {
    watchers_[timer].repeat = timeout(delay);
    ev_timer_again(loop(), &watchers_[timer]);
  }

  void tick() {
    VirtualClock::tick();
    ev_run(loop(), EVRUN_NOWAIT);
  }

  const auto& slots() const { return watchers_; }

 protected:
  struct ev_loop* loop() { return loop_.get(); }
  Watcher& watcher(std::size_t timer) { return watchers_[timer]; }

 private:
  void arm(std::size_t timer, double after, double repeat) {
    ev_timer* const watcher = &watchers_[timer];
    ev_timer_set(watcher, after, repeat);
    ev_timer_start(loop(), watcher);
  }

  /// The heap and the array of pending events never shrink.
  void grow_arrays() {
    watchers_.for_each([&](ev_timer& watcher) {
      ev_timer_start(loop(), &watcher);
      ev_feed_event(loop(), &watcher, EV_TIMER);
    });
    watchers_.for_each([&](ev_timer& watcher) { ev_timer_stop(loop(), &watcher); });
    ev_invoke_pending(loop());
  }

  VirtualClock clock_;
  Slots<Watcher> watchers_;
  LoopPointer loop_ = make_loop();
};

/// ev_timer_again makes a timer repeat, so a timeout has to stop itself.
struct OneShot : ev_timer {
  static void expire(struct ev_loop* loop, ev_timer* timer, int /*events*/) {
    if (ev_is_active(timer)) {
      ev_timer_stop(loop, timer);
    }
    count(timer);
  }
};

struct Periodic : ev_timer {
  static void expire(struct ev_loop* /*loop*/, ev_timer* timer, int /*events*/) { count(timer); }
};

struct WithDeadline : ev_timer {
  static void expire(struct ev_loop* loop, ev_timer* timer, int /*events*/) {
    const double left = static_cast<WithDeadline*>(timer)->deadline - ev_now(loop);
    if (left > 0) {
      ev_timer_set(timer, left, 0);
      ev_timer_start(loop, timer);
    } else {
      count(timer);
    }
  }

  double deadline;
};

/// A refresh only stores the new deadline; the callback re-arms if it has moved.
class LazyLibev : public Libev<WithDeadline> {
 public:
  using Libev::Libev;

  void start(std::size_t timer, Millis delay) {
    watcher(timer).deadline = now_ + timeout(delay);
    Libev::start(timer, delay);
  }

  void refresh(std::size_t timer, Millis delay) {
    if (ev_is_active(&watcher(timer))) {
      watcher(timer).deadline = now_ + timeout(delay);
    } else {
      start(timer, delay);
    }
  }

  void tick() {
    Libev::tick();
    now_ = ev_now(loop());
  }

 private:
  double now_ = ev_now(loop());
};

/// Reads the clock for each timeout, as a program must if none is to be early.
class FreshLibev : public Libev<OneShot> {
 public:
  using Libev::Libev;

  void start(std::size_t timer, Millis delay) {
    ev_now_update(loop());
    Libev::start(timer, delay);
  }

  void refresh(std::size_t timer, Millis delay) {
    ev_now_update(loop());
    Libev::refresh(timer, delay);
  }
};

template <bool update_now>
class LibevLoop {
 public:
  explicit LibevLoop(LoopHandlers& handlers) {
    timer_.data = &handlers.on_timer;
    io_.data = &handlers.on_readable;
  }

  void watch(int fd) {
    ev_io_init(&io_, call<ev_io>, fd, EV_READ);
    ev_io_start(loop_.get(), &io_);
  }

  void arm(std::chrono::duration<double> wait) {
    if (update_now) {
      ev_now_update(loop_.get());
    }
    ev_timer_init(&timer_, call<ev_timer>, wait.count(), 0);
    ev_timer_start(loop_.get(), &timer_);
  }

  void run() { ev_run(loop_.get(), 0); }
  void stop() { ev_break(loop_.get(), EVBREAK_ALL); }

 private:
  template <class Watcher>
  static void call(struct ev_loop* /*loop*/, Watcher* watcher, int /*events*/) {
    (*static_cast<std::function<void()>*>(watcher->data))();
  }

  ev_timer timer_{};
  ev_io io_{};
  LoopPointer loop_ = make_loop();
};

Menu menu() {
  Menu menu;
  add_virtual_time<Libev<OneShot>, Libev<OneShot>, Libev<Periodic>>(menu[""]);
  add_real_clock(menu[""]);
  add_lateness<LibevLoop<false>>(menu[""]);
  add_refresh<LazyLibev>(menu["lazy"]);
  add_real_clock(menu["lazy"]);
  add_lateness_after_work<LibevLoop<true>>(menu["fresh-now"]);
  menu["fresh-now"]["add-cancel-real"] = on_real_clock(add_cancel<FreshLibev>);
  menu["fresh-now"]["churn-real"] = on_real_clock(churn<FreshLibev>);
  menu["fresh-now"]["refresh-real"] = on_real_clock(refresh<FreshLibev>);
  return menu;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const std::string version =
      std::to_string(ev_version_major()) + '.' + std::to_string(ev_version_minor());
  return bench::serve(argc, argv, version, bench::menu());
}
