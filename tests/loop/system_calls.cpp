// Stands in for two functions of the C library, to count their calls on the way to the kernel.

#include "system_calls.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

namespace {
thread_local std::size_t settime_calls = 0;
thread_local std::size_t ctl_calls = 0;
thread_local std::function<void()> settime_action;
}  // namespace

extern "C" int timerfd_settime(int fd, int flags, const void* setting, void* previous) {
  ++settime_calls;
  if (settime_action) {
    std::exchange(settime_action, nullptr)();
  }
  return static_cast<int>(syscall(SYS_timerfd_settime, fd, flags, setting, previous));
}

extern "C" int epoll_ctl(int epoll, int operation, int fd, void* event) {
  ++ctl_calls;
  return static_cast<int>(syscall(SYS_epoll_ctl, epoll, operation, fd, event));
}

void tickwheel::test::during_next_timerfd_settime(std::function<void()> action) {
  settime_action = std::move(action);
}

std::size_t tickwheel::test::timerfd_settime_calls() noexcept { return settime_calls; }
std::size_t tickwheel::test::epoll_ctl_calls() noexcept { return ctl_calls; }
