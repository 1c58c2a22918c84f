#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <functional>
#include <future>
#include <numeric>
#include <random>
#include <system_error>
#include <thread>

#include <tickwheel/loop.hpp>
#include <tickwheel/threads.hpp>

#include "common/format.hpp"
#include "common/progress.hpp"
#include "precision/precision.hpp"
#include "workloads/lateness.hpp"

namespace tool::precision {
namespace {

using namespace std::chrono_literals;
using tickwheel::steady_time;

// Each way of waiting returns the time from just before its request to the first thing that the
// waiting code could do: the next statement, or the start of a callback.

Duration wait_asleep(Duration wait) {
  const auto asked = steady_time();
  std::this_thread::sleep_for(wait);
  return steady_time() - asked;
}

class BlockingTimerfd {
 public:
  BlockingTimerfd() = default;
  BlockingTimerfd(const BlockingTimerfd&) = delete;
  BlockingTimerfd& operator=(const BlockingTimerfd&) = delete;
  ~BlockingTimerfd() { close(fd_); }

  Duration operator()(Duration wait) const {
    const itimerspec once{.it_interval = {}, .it_value = {wait / 1s, (wait % 1s).count()}};
    const auto asked = steady_time();
    bench::checked(timerfd_settime(fd_, 0, &once, nullptr), "timerfd_settime");
    for (std::uint64_t expirations = 0; read(fd_, &expirations, sizeof expirations) < 0;) {
      if (errno != EINTR) {
        throw std::system_error(errno, std::generic_category(), "reading a timerfd");
      }
    }
    return steady_time() - asked;
  }

 private:
  int fd_ = bench::checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create");
};

Duration wait_in_loop(tickwheel::EventLoop& loop, Duration wait) {
  tickwheel::TimePoint woken;
  tickwheel::Timer timer{loop.timers(), [&woken] { woken = steady_time(); }};
  const auto asked = steady_time();
  timer.start(wait);
  loop.run();
  return woken - asked;
}

Duration wait_on_thread(tickwheel::TimerThread& thread, Duration wait) {
  std::promise<tickwheel::TimePoint> promise;
  std::future<tickwheel::TimePoint> woken = promise.get_future();
  const auto asked = steady_time();
  thread.schedule_after(
      wait, [promise = std::move(promise)]() mutable { promise.set_value(steady_time()); });
  return woken.get() - asked;
}

Lateness summarise(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto count = static_cast<double>(samples.size());
  // The nearest rank, so that every percentile is a wait that really happened.
  const auto percentile = [&](std::size_t percent) {
    return samples[(samples.size() * percent + 99) / 100 - 1];
  };
  Lateness lateness{.mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count,
                    .jitter = 0,
                    .min = samples.front(),
                    .p50 = percentile(50),
                    .p90 = percentile(90),
                    .p99 = percentile(99),
                    .max = samples.back(),
                    .histogram = {}};
  double squares = 0;
  for (const double sample : samples) {
    squares += (sample - lateness.mean) * (sample - lateness.mean);
    const auto edges_reached =
        std::ranges::count_if(bucket_edges_us, [&](int edge) { return sample >= edge; });
    ++lateness.histogram.at(static_cast<std::size_t>(edges_reached));
  }
  lateness.jitter = std::sqrt(squares / count);
  return lateness;
}

struct Waiter {
  std::string name;
  std::string description;
  std::function<Duration(Duration)> wait;
  std::vector<double> late_us{};
};

/// Each round has one wait of each kind in a new order, so that all meet the same disturbances and
/// none always follows the same neighbour.
void take_turns(std::vector<Waiter>& waiters, const Options& options) {
  std::vector<std::reference_wrapper<Waiter>> order(waiters.begin(), waiters.end());
  std::minstd_rand random;
  for (Waiter& waiter : waiters) {
    waiter.late_us.reserve(options.count);
    waiter.wait(1ms);  // The first wait of a kind allocates, and loads code.
  }
  Progress progress{options.count * waiters.size()};
  const std::string activity = "waits of " + format_duration(options.wait);
  for (std::size_t round = 0; round < options.count; ++round) {
    std::shuffle(order.begin(), order.end(), random);
    for (Waiter& waiter : order) {
      progress.begin_step(activity);
      const std::chrono::duration<double, std::micro> late =
          waiter.wait(options.wait) - options.wait;
      waiter.late_us.push_back(late.count());
    }
  }
}

std::string with_resolution(const std::string& name, Duration resolution) {
  return name + ", resolution " + format_duration(resolution);
}

}  // namespace

Report run(const Options& options) {
  const tickwheel::LoopOptions usual{};
  const tickwheel::LoopOptions precise{.resolution = 100ns, .spin = 200us};
  const BlockingTimerfd timerfd;
  tickwheel::EventLoop loop{usual};
  tickwheel::EventLoop spinning_loop{precise};
  // Its own default of 1 ms would hide the machine behind the rounding.
  tickwheel::TimerThread thread{{.resolution = usual.resolution}};

  std::vector<Waiter> waiters{
      {"sleep_for", "std::this_thread::sleep_for", wait_asleep},
      {"timerfd", "a blocking read of a bare timerfd", std::cref(timerfd)},
      {"loop", with_resolution("EventLoop", usual.resolution),
       std::bind_front(wait_in_loop, std::ref(loop))},
      {"loop-spin",
       with_resolution("EventLoop", precise.resolution) + ", spin " + format_duration(precise.spin),
       std::bind_front(wait_in_loop, std::ref(spinning_loop))},
      {"thread", with_resolution("TimerThread", usual.resolution),
       std::bind_front(wait_on_thread, std::ref(thread))},
  };
  take_turns(waiters, options);

  Report report{options, {}};
  for (Waiter& waiter : waiters) {
    report.methods.push_back(
        {waiter.name, waiter.description, summarise(std::move(waiter.late_us))});
  }
  return report;
}

}  // namespace tool::precision
