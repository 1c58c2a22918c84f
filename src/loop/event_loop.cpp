#include <tickwheel/loop/event_loop.hpp>

#include <tickwheel/core/detail/scope_exit.hpp>
#include <tickwheel/core/detail/wheel_access.hpp>
#include <tickwheel/loop/boot_time.hpp>

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <utility>

#include "alarm.hpp"
#include "callback_meter.hpp"
#include "poller.hpp"
#include "post_queue.hpp"
#include "remote_inlet.hpp"
#include "thread_check.hpp"
#include "waker.hpp"

namespace tickwheel {
namespace {

LoopOptions checked(const LoopOptions& options) {
  if (options.spin < Duration::zero()) {
    throw std::invalid_argument("tickwheel: a loop's spin must not be negative");
  }
  if (options.timer_budget == 0 || options.post_budget == 0) {
    throw std::invalid_argument("tickwheel: a loop's budgets must be at least 1");
  }
  return options;
}

WheelOptions wheel_options(const LoopOptions& options) {
  return {.resolution = options.resolution,
          .clock = options.clock == LoopClock::boot ? Clock{boot_time} : Clock{steady_time},
          .exact_readings = options.exact_readings};
}

}  // namespace

class EventLoop::Impl {
 public:
  Impl(Wheel& wheel, const LoopOptions& options)
      : wheel_(wheel),
        options_(checked(options)),
        alarm_(options.clock == LoopClock::boot ? CLOCK_BOOTTIME : CLOCK_MONOTONIC),
        thread_check_(wheel),
        host_(wheel, {.wake = [this] { wake(); }}) {
    poller_.wake_on(alarm_.fd());
    poller_.wake_on(waker_.fd());
  }

  void run() {
    poller_.refuse_if_inherited();
    if (running_.exchange(true)) {
      throw std::logic_error("tickwheel: the loop is running already");
    }
    thread_check_.enter();
    const detail::ScopeExit leave{[this] {
      thread_check_.leave();
      running_.store(false);
    }};
    while (!take_stop_request() && has_anything_to_wait_for()) {
      do {
        take_step();
      } while (step_ != Step::poll);
    }
  }

  void stop() noexcept {
    waker_.notify([this] { stop_requested_.store(true); });
  }

  void post(Callback&& work) {
    waker_.notify([&] { posts_.push(std::move(work)); });
  }

  RemoteTimers remote() {
    return remote_.handle({.clock = options_.clock == LoopClock::boot ? boot_time : steady_time,
                           .resolution = options_.resolution,
                           .max_timers = options_.remote.max_timers,
                           .on_error = options_.remote.on_error,
                           .exact_readings = options_.exact_readings},
                          waker_);
  }

  // The destructor of a capture may post or schedule again.
  void drop_work() {
    remote_.shut_down();
    do {
      detail::WheelAccess::drop_all(wheel_);
      for (std::size_t left = posts_.open_batch(); left != 0; --left) {
        posts_.pop();
      }
    } while (!wheel_.empty() || !posts_.empty());
  }

  // A fork takes along one thread. What the others were doing here is never finished in the child.
  [[nodiscard]] bool was_forked_while_in_use() const noexcept {
    return poller_.inherited() && (running_.load() || waker_.has_notifiers());
  }

  detail::Poller& poller() noexcept { return poller_; }
  LoopStats& stats() noexcept { return stats_; }

 private:
  // The steps of a turn. An exception leaves the turn unfinished for the next run, so that a
  // callback which always throws cannot keep the others from their share.
  enum class Step { poll, watchers, timers, remote_timers, posts };

  void take_step() {
    switch (step_) {
      case Step::poll:
        poll();
        step_ = Step::watchers;
        break;
      case Step::watchers:
        run_watchers();  // keeps its own place in the batch
        step_ = Step::timers;
        break;
      case Step::timers:
        step_ = Step::remote_timers;
        woken_.store(false);
        run_timers(wheel_);
        break;
      case Step::remote_timers:
        step_ = Step::posts;
        if (Wheel* remote = remote_.collect()) {
          run_timers(*remote);
        }
        break;
      case Step::posts:
        step_ = Step::poll;
        run_posts();
        break;
    }
  }

  void wake() noexcept {
    waker_.notify([this] { woken_.store(true); });
  }

  bool take_stop_request() noexcept {
    return stop_requested_.load() && stop_requested_.exchange(false);
  }

  [[nodiscard]] bool has_anything_to_wait_for() {
    return poller_.is_watching() || !wheel_.empty() || !posts_.empty() || remote_.has_work();
  }

  void poll() {
    poller_.refuse_if_inherited();  // a callback may have forked
    if (sleep()) {
      ++stats_.wakeups;
    } else {
      poller_.poll();
    }
    polled_at_ = alarm_.now();
  }

  // Returns false at once if there is work, or the wheel is near enough to spin for. Spinning is
  // thus a run of ordinary turns, which serve descriptors, posts and `stop` as ever.
  bool sleep() {
    if (!posts_.empty()) {
      return false;
    }
    const TimePoint now = alarm_.now();
    TimePoint until =
        std::min(host_.alarm().value_or(detail::Alarm::never), remote_.prepare_to_sleep(now));
    if (until != detail::Alarm::never) {
      if (until <= now || until - now <= options_.spin) {
        return false;
      }
      until -= options_.spin;
    }
    alarm_.ring_by(until, now);
    return waker_.sleep_unless(
        [this] {
          return stop_requested_.load() || woken_.load() || !posts_.empty() || remote_.has_called();
        },
        [this] { poller_.wait(); });
  }

  void run_watchers() {
    detail::CallbackMeter meter{stats_, alarm_, CallbackKind::watcher};
    poller_.dispatch(meter);
  }

  // Only as far as the poll: what fell due while the watchers ran waits for the next one, which
  // may bring the very data that a timeout is about.
  void run_timers(Wheel& wheel) {
    detail::CallbackMeter meter{stats_, alarm_, CallbackKind::timer};
    detail::WheelAccess::advance_to(
        wheel, polled_at_, timer_budget(),
        [&meter](TimePoint deadline) noexcept { meter.begin_timer(deadline); });
  }

  // A turn serves every ready descriptor, so a long turn must give the timers more too.
  [[nodiscard]] std::size_t timer_budget() const noexcept {
    constexpr std::size_t descriptors_per_budget = 64;
    const std::size_t budgets = 1 + poller_.batch_size() / descriptors_per_budget;
    return options_.timer_budget > unlimited / budgets ? unlimited
                                                       : options_.timer_budget * budgets;
  }

  void run_posts() {
    detail::CallbackMeter meter{stats_, alarm_, CallbackKind::post};
    for (auto left = std::min(posts_.open_batch(), options_.post_budget); left != 0; --left) {
      meter.begin_callback();
      posts_.pop()();
    }
  }

  Wheel& wheel_;
  const LoopOptions options_;
  detail::Alarm alarm_;
  detail::Poller poller_;
  Step step_ = Step::poll;
  TimePoint polled_at_;
  LoopStats stats_;

  // Shared with other threads.
  detail::ThreadCheck thread_check_;
  std::atomic<bool> running_{false};
  std::atomic<bool> stop_requested_{false};
  std::atomic<bool> woken_{false};  // for the wheel, since its last advance
  detail::PostQueue posts_;
  detail::RemoteInlet remote_;
  detail::Waker waker_;  // its destructor waits for the threads that still use the above
  WheelHost host_;       // calls the waker
};

EventLoop::EventLoop() : EventLoop(LoopOptions{}) {}

EventLoop::EventLoop(const LoopOptions& options)
    : wheel_(wheel_options(options)), impl_(std::make_unique<Impl>(wheel_, options)) {}

EventLoop::~EventLoop() {
  if (impl_->was_forked_while_in_use()) {
    detail::WheelAccess::drop_all(wheel_);
    static_cast<void>(impl_.release());  // its locks and queues may be in any state
  } else {
    impl_->drop_work();
  }
}

void EventLoop::run() { impl_->run(); }

void EventLoop::stop() noexcept { impl_->stop(); }

void EventLoop::post(Callback work) {
  if (!work) {
    throw std::invalid_argument("tickwheel: the posted callable is empty");
  }
  impl_->post(std::move(work));
}

RemoteTimers EventLoop::remote() { return impl_->remote(); }

const LoopStats& EventLoop::stats() const noexcept { return impl_->stats(); }

void EventLoop::reset_stats() noexcept { impl_->stats() = LoopStats{}; }

detail::Poller& EventLoop::poller() noexcept { return impl_->poller(); }

}  // namespace tickwheel
