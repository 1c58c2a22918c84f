// Built with -fno-exceptions -fno-rtti. It runs timers, and then commits the refusal that its
// argument names, if any.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <tickwheel/tickwheel.hpp>

#if defined(__cpp_exceptions) || defined(__cpp_rtti)
#error "this program shows nothing unless exceptions and RTTI are off"
#endif

int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  tickwheel::Wheel wheel{{.clock = tickwheel::manual_time, .max_timers = 2}};
  int sum = 0;
  tickwheel::Timer idle{wheel, [&] { sum += 100; }};
  idle.start(30ms);
  idle.touch(wheel.now() + 10ms);
  wheel.cancel(wheel.schedule_after(5ms, [&] { sum += 1000; }));
  wheel.schedule_after(5ms, [&] { sum += 10; });
  wheel.schedule_every(10ms, [&] { sum += 1; });
  wheel.advance_by(40ms);
  if (sum != 114) {
    std::fprintf(stderr, "the timers added up to %d, not 114\n", sum);
    return EXIT_FAILURE;
  }

  const std::string_view refusal = argc > 1 ? argv[1] : "";
  if (refusal == "period") {
    wheel.schedule_every(1us, [] {});
  } else if (refusal == "max_timers") {
    wheel.schedule_after(1ms, [] {});
    wheel.schedule_after(1ms, [] {});
  } else if (refusal == "advance") {
    wheel.schedule_after(1ms, [&] { wheel.advance(); });
    wheel.advance_by(1ms);
  }
  return EXIT_SUCCESS;
}
