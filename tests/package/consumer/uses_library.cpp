#include <tickwheel/loop.hpp>

#include <chrono>

int main() {
  tickwheel::EventLoop loop;
  bool ran = false;
  loop.timers().schedule_after(std::chrono::milliseconds{1}, [&] { ran = true; });
  loop.run();
  return ran ? 0 : 1;
}
