#include <tickwheel/tickwheel.hpp>

#include <chrono>

int main() {
  tickwheel::Wheel wheel{{.clock = tickwheel::manual_time}};
  int runs = 0;
  wheel.schedule_every(std::chrono::minutes{1}, [&] { ++runs; });
  wheel.advance_by(std::chrono::minutes{30});
  return runs == 30 ? 0 : 1;
}
