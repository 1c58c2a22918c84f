#pragma once

#include <cstddef>
#include <functional>

namespace tickwheel::test {

/// Calls that this thread has made so far.
std::size_t timerfd_settime_calls() noexcept;
std::size_t epoll_ctl_calls() noexcept;

/// Runs `action` once, inside this thread's next call.
void during_next_timerfd_settime(std::function<void()> action);

}  // namespace tickwheel::test
