#include "demo/run.hpp"

#include <sys/resource.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cstdio>

#include <tickwheel/net.hpp>

#include "demo/client_process.hpp"
#include "demo/system.hpp"

namespace demo {
namespace {

using namespace std::chrono_literals;
using tickwheel::Connection;

// A timer falls due every 9 us or so. With the default tick of 10 us the loop would hardly sleep.
constexpr Duration resolution = 100us;

Duration to_duration(timeval time) {
  return std::chrono::seconds{time.tv_sec} + std::chrono::microseconds{time.tv_usec};
}

class Run {
 public:
  Run(const Plan& plan, std::optional<Duration> idle_timeout)
      : plan_{plan},
        server_{loop_,
                {.idle_timeout = idle_timeout},
                {.on_open = [this](Connection&) { on_open(); },
                 .on_data = [](Connection& from, std::string_view bytes) { from.send(bytes); },
                 .on_close = [this](Connection&, tickwheel::CloseReason) { --open_; }}},
        clients_{plan, server_.port()},
        timers_{loop_.timers(), plan} {}

  Report finish() {
    const std::size_t wheel_bytes = loop_.timers().stats().bytes;
    std::printf("Server on %s: idle timeout %g s, tick %g ms. %s connections, %s more timers.\n\n",
                to_string(server_.endpoint()).c_str(), seconds(plan_.idle),
                seconds(resolution) * 1e3, grouped(plan_.connections).c_str(),
                grouped(plan_.timers).c_str());
    std::puts("   time        open   idle closed      echoes   timers waiting   timers fired");
    supervise();

    const Duration elapsed = Clock::now() - started_;
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    return {.plan = plan_,
            .clients = clients_.results(),
            .timers = timers_.results(),
            .most_open = most_open_,
            .elapsed = elapsed,
            .user_cpu = to_duration(usage.ru_utime),
            .system_cpu = to_duration(usage.ru_stime),
            .peak_resident_bytes = static_cast<std::size_t>(usage.ru_maxrss) * 1024,
            .wheel_bytes = wheel_bytes};
  }

 private:
  void on_open() {
    ++clients_.board().accepted;
    most_open_ = std::max(most_open_, ++open_);
  }

  // A kernel timer paces this, so the run ends and reports even if the wheel loses every timer.
  void supervise() {
    const Descriptor pulse{
        check(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK), "timerfd_create")};
    const timespec period{.tv_sec = 0, .tv_nsec = Duration{100ms}.count()};
    const itimerspec schedule{period, period};
    check(::timerfd_settime(pulse.get(), 0, &schedule, nullptr), "timerfd_settime");
    const auto on_pulse = [&](tickwheel::Ready) {
      if (std::uint64_t beats = 0; ::read(pulse.get(), &beats, sizeof beats) > 0) {
        look();
      }
    };
    const tickwheel::Watcher watcher{loop_, pulse.get(), tickwheel::Interest::read, on_pulse};
    loop_.run();
  }

  void look() {
    const Duration elapsed = Clock::now() - started_;
    // The clients give up first, so that their account of a failure is heard.
    const bool timers_over = timers_.waiting() == 0 || elapsed > plan_.length + plan_.patience;
    const bool over =
        (clients_.has_exited() && timers_over) || elapsed > plan_.length + plan_.patience * 5 / 2;
    if (elapsed >= next_line_ || over) {
      next_line_ = std::chrono::floor<std::chrono::seconds>(elapsed) + 1s;
      std::printf("%5.1f s %11s %13s %11s %16s %14s\n", seconds(elapsed), grouped(open_).c_str(),
                  grouped(clients_.board().idle_closed).c_str(),
                  grouped(clients_.board().echoes).c_str(), grouped(timers_.waiting()).c_str(),
                  grouped(timers_.fired()).c_str());
      std::fflush(stdout);
    }
    if (over) {
      loop_.stop();
    }
  }

  Plan plan_;
  TimePoint started_ = Clock::now();
  Duration next_line_ = 1s;
  std::size_t open_ = 0;
  std::size_t most_open_ = 0;
  tickwheel::EventLoop loop_{{.resolution = resolution}};
  tickwheel::TcpServer server_;
  ClientProcess clients_;  // forked before the timers take their memory
  TimerLoad timers_;
};

}  // namespace

Report run(const Plan& plan, std::optional<Duration> server_idle_timeout) {
  return Run{plan, server_idle_timeout}.finish();
}

}  // namespace demo
