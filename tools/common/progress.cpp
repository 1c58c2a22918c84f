#include "common/progress.hpp"

#include <unistd.h>

#include <iostream>

namespace tool {

using namespace std::chrono_literals;

constexpr const char* erase_line = "\r\033[K";

Progress::Progress(std::size_t steps) : steps_(steps), on_terminal_(isatty(STDERR_FILENO) == 1) {
  next_report_ += on_terminal_ ? 0s : 1s;
}

Progress::~Progress() {
  if (on_terminal_) {
    std::cerr << erase_line;
  }
}

void Progress::begin_step(const std::string& activity) {
  ++begun_;
  const tickwheel::TimePoint now = tickwheel::steady_time();
  if (now < next_report_) {
    return;
  }
  next_report_ = now + (on_terminal_ ? 20ms : 5s);
  const std::string line =
      '[' + std::to_string(begun_) + '/' + std::to_string(steps_) + "] " + activity;
  std::cerr << (on_terminal_ ? erase_line + line : line + '\n');
}

}  // namespace tool
