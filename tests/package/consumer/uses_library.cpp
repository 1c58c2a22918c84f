#include <tickwheel/loop.hpp>

#include <dlfcn.h>

#include <chrono>

#include "drive.hpp"

int main() {
  tickwheel::EventLoop loop;
  bool ran = false;
  loop.timers().schedule_after(std::chrono::milliseconds{1}, [&] { ran = true; });
  loop.run();

  void* const plugin = dlopen(PLUGIN, RTLD_NOW);
  if (!ran || plugin == nullptr) {
    return 1;
  }
  auto* const drive_in_plugin =
      reinterpret_cast<decltype(&drive)>(dlsym(plugin, "drive_in_plugin"));
  tickwheel::Wheel steady;
  tickwheel::Wheel boot{{.clock = tickwheel::boot_time}};
  return drive(steady) && drive(boot) && drive_in_plugin(steady) && drive_in_plugin(boot) ? 0 : 1;
}
