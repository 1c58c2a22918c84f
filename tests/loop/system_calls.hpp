#pragma once

#include <cstddef>

namespace tickwheel::test {

/// Calls that this thread has made so far.
std::size_t timerfd_settime_calls() noexcept;
std::size_t epoll_ctl_calls() noexcept;

}  // namespace tickwheel::test
