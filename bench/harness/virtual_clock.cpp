// An executable's own definition of a C library function is also the one that its shared libraries
// call. Each function here passes the call on until a VirtualClock turns virtual time on.

#include "harness/virtual_clock.hpp"

#include <dlfcn.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include <cerrno>
#include <ctime>

namespace {

bool is_virtual = false;
// Not zero, which some libraries take for "no time yet".
timespec virtual_now{.tv_sec = 1'000, .tv_nsec = 0};

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

bench::VirtualClock::VirtualClock(const Setup& setup) { is_virtual = !setup.real_clock; }

void bench::VirtualClock::tick() {
  virtual_now.tv_nsec += 1'000'000;
  if (virtual_now.tv_nsec == 1'000'000'000) {
    virtual_now = {.tv_sec = virtual_now.tv_sec + 1, .tv_nsec = 0};
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (is_virtual && clock != CLOCK_MONOTONIC_RAW) {
    *now = virtual_now;
    return 0;
  }
  static auto* const next = original<int(clockid_t, timespec*)>("clock_gettime");
  return next(clock, now);
}

int gettimeofday(timeval* now, void* zone) noexcept {
  if (is_virtual) {
    *now = {.tv_sec = virtual_now.tv_sec, .tv_usec = virtual_now.tv_nsec / 1'000};
    return 0;
  }
  static auto* const next = original<int(timeval*, void*)>("gettimeofday");
  return next(now, zone);
}

int epoll_wait(int epoll, epoll_event* events, int capacity, int timeout) {
  static auto* const next = original<int(int, epoll_event*, int, int)>("epoll_wait");
  return is_virtual ? 0 : next(epoll, events, capacity, timeout);
}

int epoll_pwait(int epoll, epoll_event* events, int capacity, int timeout, const sigset_t* mask) {
  static auto* const next =
      original<int(int, epoll_event*, int, int, const sigset_t*)>("epoll_pwait");
  return is_virtual ? 0 : next(epoll, events, capacity, timeout, mask);
}

int epoll_ctl(int epoll, int operation, int fd, epoll_event* event) noexcept {
  static auto* const next = original<int(int, int, int, epoll_event*)>("epoll_ctl");
  return is_virtual ? 0 : next(epoll, operation, fd, event);
}

// A timerfd would follow real time. Without one, Asio looks at its timers after every poll.
int timerfd_create(int clock, int flags) noexcept {
  if (is_virtual) {
    errno = ENOSYS;
    return -1;
  }
  static auto* const next = original<int(int, int)>("timerfd_create");
  return next(clock, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
