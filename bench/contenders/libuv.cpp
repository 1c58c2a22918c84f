// libuv: a binary heap made of pointers inside the handles.

#include <uv.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>

#include "harness/rows.hpp"
#include "harness/virtual_clock.hpp"
#include "workloads/slots.hpp"

namespace bench {
namespace {

/// Closes the loop's handles when it goes, so it must be declared after them.
class UvLoop {
 public:
  UvLoop() {
    if (const int error = uv_loop_init(&loop_); error != 0) {
      throw std::runtime_error(uv_strerror(error));
    }
  }

  UvLoop(const UvLoop&) = delete;
  UvLoop& operator=(const UvLoop&) = delete;

  ~UvLoop() {
    uv_walk(&loop_, [](uv_handle_t* handle, void*) { uv_close(handle, nullptr); }, nullptr);
    uv_run(&loop_, UV_RUN_DEFAULT);
    uv_loop_close(&loop_);
  }

  uv_loop_t* get() { return &loop_; }

 private:
  uv_loop_t loop_{};
};

std::uint64_t millis(Millis delay) { return static_cast<std::uint64_t>(delay.count()); }

struct Plain : uv_timer_t {
  static void expire(uv_timer_t* timer) { Count{static_cast<std::uint64_t*>(timer->data)}(); }
};

/// `Handle` is a uv_timer_t, with the `expire` function that it calls.
template <class Handle>
class Libuv {
 public:
  static constexpr bool slots_hold_ids = false;

  explicit Libuv(const Setup& setup) : clock_(setup), handles_(setup) {
    handles_.for_each([&](uv_timer_t& handle) {
      uv_timer_init(loop_.get(), &handle);
      handle.data = setup.callback.fired;
    });
  }

  void start(std::size_t timer, Millis delay) {
    uv_timer_start(&handles_[timer], Handle::expire, millis(delay), 0);
  }

  void start_every(std::size_t timer, Millis period) {
    uv_timer_start(&handles_[timer], Handle::expire, millis(period), millis(period));
  }

  void cancel(std::size_t timer) { uv_timer_stop(&handles_[timer]); }

  /// Starting stops the timer first, which is all that uv_timer_again does.
  void refresh(std::size_t timer, Millis delay) { start(timer, delay); }

  void tick() {
    VirtualClock::tick();
    uv_run(loop_.get(), UV_RUN_NOWAIT);
  }

  const auto& slots() const { return handles_; }

 protected:
  std::uint64_t now() { return uv_now(loop_.get()); }
  Handle& handle(std::size_t timer) { return handles_[timer]; }

 private:
  VirtualClock clock_;
  Slots<Handle> handles_;
  UvLoop loop_;
};

struct WithDeadline : uv_timer_t {
  static void expire(uv_timer_t* timer) {
    auto& self = static_cast<WithDeadline&>(*timer);
    const std::uint64_t now = uv_now(timer->loop);
    if (self.deadline > now) {
      uv_timer_start(timer, expire, self.deadline - now, 0);
    } else {
      self.deadline = 0;
      Plain::expire(timer);
    }
  }

  /// Zero once it has run.
  std::uint64_t deadline;
};

/// A refresh only stores the new deadline; the callback re-arms if it has moved.
class LazyLibuv : public Libuv<WithDeadline> {
 public:
  using Libuv::Libuv;

  void start(std::size_t timer, Millis delay) {
    handle(timer).deadline = now() + millis(delay);
    Libuv::start(timer, delay);
  }

  void refresh(std::size_t timer, Millis delay) {
    if (handle(timer).deadline != 0) {
      handle(timer).deadline = now() + millis(delay);
    } else {
      start(timer, delay);
    }
  }
};

template <bool update_now>
class LibuvLoop {
 public:
  explicit LibuvLoop(LoopHandlers& handlers) {
    uv_timer_init(loop_.get(), &timer_);
    timer_.data = &handlers.on_timer;
    poll_.data = &handlers.on_readable;
  }

  void watch(int fd) {
    uv_poll_init(loop_.get(), &poll_, fd);
    uv_poll_start(&poll_, UV_READABLE, [](uv_poll_t* poll, int, int) { call(poll->data); });
  }

  /// libuv takes whole milliseconds.
  void arm(Micros wait) {
    if (update_now) {
      uv_update_time(loop_.get());
    }
    const auto expire = [](uv_timer_t* timer) { call(timer->data); };
    uv_timer_start(&timer_, expire, millis(std::chrono::ceil<Millis>(wait)), 0);
  }

  void run() { uv_run(loop_.get(), UV_RUN_DEFAULT); }
  void stop() { uv_stop(loop_.get()); }

 private:
  static void call(void* handler) { (*static_cast<std::function<void()>*>(handler))(); }

  uv_timer_t timer_{};
  uv_poll_t poll_{};
  UvLoop loop_;
};

Menu menu() {
  Menu menu;
  add_virtual_time<Libuv<Plain>>(menu[""]);
  add_real_clock(menu[""]);
  add_lateness<LibuvLoop<false>>(menu[""]);
  add_refresh<LazyLibuv>(menu["lazy"]);
  add_real_clock(menu["lazy"]);
  add_lateness_after_work<LibuvLoop<true>>(menu["fresh-now"]);
  return menu;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::serve(argc, argv, uv_version_string(), bench::menu());
}
