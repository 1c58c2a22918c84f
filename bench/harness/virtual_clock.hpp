#pragma once

#include "workloads/contender.hpp"

namespace bench {

/// Virtual time for libraries that read the system's clock themselves. Construct it before the
/// library's loop. Unless `setup.real_clock` is set, the whole process from then on sees a clock
/// that only `tick` moves, and polling that finds nothing and costs no system call.
class VirtualClock {
 public:
  explicit VirtualClock(const Setup& setup);

  static void tick();
};

}  // namespace bench
