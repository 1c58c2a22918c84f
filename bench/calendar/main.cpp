// Prints the costs that docs/calendar.md gives. Each is the median of five means.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <deque>
#include <iomanip>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include <tickwheel/calendar.hpp>

namespace {

using namespace std::chrono_literals;
namespace chrono = std::chrono;

constexpr chrono::sys_seconds start = chrono::sys_days{2025y / 1 / 1};

template <class Work>
void measure(const std::string& name, std::size_t repeats, Work work) {
  std::array<double, 5> means{};
  for (double& mean : means) {
    const auto began = chrono::steady_clock::now();
    for (std::size_t repeat = 0; repeat < repeats; ++repeat) {
      work();
    }
    mean = chrono::duration<double, std::micro>{chrono::steady_clock::now() - began}.count() /
           static_cast<double>(repeats);
  }
  std::ranges::sort(means);
  std::cout << std::fixed << std::setprecision(2) << std::setw(10) << means[means.size() / 2]
            << " us  " << name << '\n';
}

/// Random times in the ten years after the start.
std::vector<chrono::sys_seconds> random_times(std::size_t count) {
  std::mt19937 random{1};
  std::uniform_int_distribution<chrono::seconds::rep> second{1, chrono::years{10} / 1s};
  std::vector<chrono::sys_seconds> times(count);
  std::ranges::generate(times, [&] { return start + chrono::seconds{second(random)}; });
  return times;
}

void measure_next(const tickwheel::Cron& cron, std::size_t repeats) {
  const std::vector<chrono::sys_seconds> times = random_times(repeats);
  std::size_t index = 0;
  measure("next of " + cron.expression() + " in " + cron.zone(), repeats,
          [&] { static_cast<void>(cron.next(times[index++ % repeats])); });
}

void run_a_year() {
  tickwheel::Wheel wheel{{.clock = tickwheel::manual_time}};
  tickwheel::set_wall_time(wheel, start);
  const tickwheel::CronTimer timer{wheel, {"@hourly", "Europe/Berlin"}, [] {}};
  wheel.advance_by(365 * 24h);
}

void measure_watch() {
  tickwheel::Wheel wheel{{.clock = tickwheel::manual_time}};
  tickwheel::WallTime shown = start - 24h;
  tickwheel::set_wall_clock(wheel, [&] { return shown; });
  std::deque<tickwheel::WallTimer> timers;
  for (const chrono::sys_seconds time : random_times(100'000)) {
    timers.emplace_back(wheel, time, [] {});
  }
  const auto pass_a_second = [&](chrono::seconds on_the_wall) {
    shown += on_the_wall;
    wheel.advance_by(1s);
  };
  measure("the look each second, with 100,000 timers", 1000, [&] { pass_a_second(1s); });
  measure("following a step, with 100,000 timers", 3, [&] { pass_a_second(1min); });
}

}  // namespace

int main() {
  measure_next({"0 9 * * mon-fri", "Europe/Berlin"}, 100'000);
  measure_next({"0 0 * 2 sun#5", "Europe/Berlin"}, 100'000);
  measure_next({"* 2 * 3 sun#2", "America/New_York"}, 10);
  measure("making a Cron", 2000,
          [] { const tickwheel::Cron cron{"0 9 * * mon-fri", "Europe/Berlin"}; });
  measure("a year of @hourly in manual time", 5, run_a_year);
  measure_watch();
}
