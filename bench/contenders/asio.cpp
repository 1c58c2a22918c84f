// Boost.Asio: a binary heap with cached deadlines, and an allocated operation for each wait.

#include <malloc.h>

#include <chrono>
#include <cstddef>
#include <future>
#include <limits>
#include <thread>
#include <utility>

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/version.hpp>

#include "harness/rows.hpp"
#include "harness/virtual_clock.hpp"
#include "workloads/slots.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

/// Naming the executor's type saves the polymorphic one that steady_timer carries.
using Timer =
    asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, asio::io_context::executor_type>;

constexpr int without_locks = BOOST_ASIO_CONCURRENCY_HINT_UNSAFE;

/// `Node` is a Timer, or derives from one.
template <class Node = Timer, class Callable = Count>
class Asio {
 public:
  static constexpr bool slots_hold_ids = false;

  explicit Asio(const Setup& setup)
      : clock_(setup),
        context_(setup.real_clock ? BOOST_ASIO_CONCURRENCY_HINT_DEFAULT : without_locks),
        timers_(setup, context_),
        callback_(setup.callback) {
    if (setup.preallocate) {
      grow_heaps();
    }
  }

  void start(std::size_t timer, Millis delay) {
    timers_[timer].expires_after(delay);
    timers_[timer].async_wait([callback = callback_](error_code error) {
      if (!error) {
        callback();
      }
    });
  }

  void start_every(std::size_t timer, Millis period) {
    timers_[timer].expires_after(period);
    repeat(timers_[timer], period);
  }

  void cancel(std::size_t timer) { timers_[timer].cancel(); }

  /// A new expiry cancels the wait for the old one.
  void refresh(std::size_t timer, Millis delay) { start(timer, delay); }

  void tick() {
    VirtualClock::tick();
    poll();
  }

  const auto& slots() const { return timers_; }

 protected:
  Node& node(std::size_t timer) { return timers_[timer]; }
  void count() const { callback_(); }

 private:
  void poll() {
    context_.restart();
    context_.poll();
  }

  void repeat(Timer& timer, Millis period) {
    timer.async_wait([this, &timer, period](error_code error) {
      if (!error) {
        timer.expires_at(timer.expiry() + period);
        repeat(timer, period);
        count();
      }
    });
  }

  /// Grows Asio's heap of timers, and leaves malloc with touched memory for the operations.
  void grow_heaps() {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
    mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
    timers_.for_each([callback = callback_](Timer& timer) {
      timer.expires_at(Clock::time_point::max());
      timer.async_wait([callback](error_code) { observe(callback); });
    });
    timers_.for_each([](Timer& timer) { timer.cancel(); });
    poll();
  }

  VirtualClock clock_;
  asio::io_context context_;
  Slots<Node> timers_;
  Callable callback_;
};

struct WithDeadline : Timer {
  using Timer::Timer;

  /// The epoch once it has run.
  Clock::time_point deadline;
};

/// A refresh only stores the new deadline; the handler waits again if it has moved.
class LazyAsio : public Asio<WithDeadline> {
 public:
  using Asio::Asio;

  void start(std::size_t timer, Millis delay) {
    node(timer).deadline = Clock::now() + delay;
    wait(node(timer));
  }

  void refresh(std::size_t timer, Millis delay) {
    if (node(timer).deadline != Clock::time_point{}) {
      node(timer).deadline = Clock::now() + delay;
    } else {
      start(timer, delay);
    }
  }

 private:
  void wait(WithDeadline& timer) {
    timer.expires_at(timer.deadline);
    timer.async_wait([this, &timer](error_code error) {
      if (error) {
        return;
      }
      if (timer.deadline > timer.expiry()) {
        wait(timer);
      } else {
        timer.deadline = {};
        count();
      }
    });
  }
};

class AsioLoop {
 public:
  explicit AsioLoop(LoopHandlers& handlers) : handlers_(handlers) {}

  void watch(int fd) {
    descriptor_.assign(checked(dup(fd), "dup"));
    await_readable();
  }

  void arm(Micros wait) {
    timer_.expires_after(wait);
    timer_.async_wait([this](error_code) { handlers_.on_timer(); });
  }

  void run() { context_.run(); }
  void stop() { context_.stop(); }

 private:
  void await_readable() {
    descriptor_.async_wait(asio::posix::descriptor_base::wait_read, [this](error_code) {
      handlers_.on_readable();
      await_readable();
    });
  }

  LoopHandlers& handlers_;
  asio::io_context context_{without_locks};
  Timer timer_{context_};
  asio::posix::stream_descriptor descriptor_{context_};
};

/// A timer is for one thread, so others post what they want done to it.
class PostingAsio {
 public:
  struct Slot {
    explicit Slot(PostingAsio& loop) : timer(loop.context_) {}
    Timer timer;
  };

  explicit PostingAsio(SharedCount& fired) : fired_(fired) {}

  void start(Slot& slot, Millis delay) {
    asio::post(context_, [this, &slot, deadline = Clock::now() + delay] {
      slot.timer.expires_at(deadline);
      slot.timer.async_wait([this](error_code error) {
        if (!error) {
          ++fired_;
        }
      });
    });
  }

  void cancel(Slot& slot) {
    asio::post(context_, [&slot] { slot.timer.cancel(); });
  }

  void catch_up() {
    std::promise<void> reached;
    const auto done = reached.get_future();
    asio::post(context_, [reached = std::move(reached)]() mutable { reached.set_value(); });
    done.wait();
  }

  void stop() {
    work_.reset();
    thread_.join();
  }

 private:
  SharedCount& fired_;
  asio::io_context context_{1};
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  std::thread thread_{[this] { context_.run(); }};
};

Menu menu() {
  Menu menu;
  add_virtual_time<Asio<>, Asio<Timer, WideCount>>(menu[""]);
  add_real_clock(menu[""]);
  add_lateness<AsioLoop>(menu[""]);
  add_refresh<LazyAsio>(menu["lazy"]);
  add_real_clock(menu["lazy"]);
  add_cross_thread<PostingAsio>(menu[""]);
  return menu;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::serve(argc, argv, "Boost " BOOST_LIB_VERSION, bench::menu());
}
