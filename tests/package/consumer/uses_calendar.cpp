#include <tickwheel/calendar.hpp>

#include <chrono>

int main() {
  using namespace std::chrono_literals;
  tickwheel::Wheel wheel{{.clock = tickwheel::manual_time}};
  tickwheel::set_wall_time(wheel, std::chrono::sys_days{2025y / 1 / 1});
  int runs = 0;
  // The library must find the wall clock that this program has set on the wheel.
  const tickwheel::CronTimer timer{wheel, {"@daily", "Europe/Berlin"}, [&] { ++runs; }};
  wheel.advance_by(23h);
  return runs == 1 && timer.deadline() == std::chrono::sys_days{2025y / 1 / 2} + 23h ? 0 : 1;
}
