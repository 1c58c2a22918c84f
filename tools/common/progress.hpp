#pragma once

#include <tickwheel/core/clock.hpp>

#include <chrono>
#include <cstddef>
#include <string>

namespace tool {

/// Tells stderr how far a run has come. On a terminal it rewrites one line and erases it at the
/// end. Elsewhere it adds a line now and then, and none for a run of less than a second.
class Progress {
 public:
  explicit Progress(std::size_t steps);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Call it before each step, outside anything that is timed.
  void begin_step(const std::string& activity);

 private:
  std::size_t steps_;
  std::size_t begun_ = 0;
  bool on_terminal_;
  tickwheel::TimePoint next_report_ = tickwheel::steady_time();
};

}  // namespace tool
