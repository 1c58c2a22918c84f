// One timerfd in epoll and nothing else: the least lateness that a loop which sleeps can have.

#include <sys/epoll.h>
#include <unistd.h>

#include "harness/rows.hpp"

namespace bench {
namespace {

class BareTimerfd {
 public:
  explicit BareTimerfd(LoopHandlers& handlers) : handlers_(handlers) { watch(timer_.fd()); }
  BareTimerfd(const BareTimerfd&) = delete;
  BareTimerfd& operator=(const BareTimerfd&) = delete;
  ~BareTimerfd() { close(epoll_); }

  void watch(int fd) const {
    epoll_event interest{.events = EPOLLIN, .data = {.fd = fd}};
    checked(epoll_ctl(epoll_, EPOLL_CTL_ADD, fd, &interest), "epoll_ctl");
  }

  /// Arming also clears the last expiry, so the descriptor is never read.
  void arm(Micros wait) { timer_.arm(wait); }

  void run() {
    while (!stopped_) {
      if (epoll_event ready{}; epoll_wait(epoll_, &ready, 1, -1) == 1) {
        (ready.data.fd == timer_.fd() ? handlers_.on_timer : handlers_.on_readable)();
      }
    }
  }

  void stop() { stopped_ = true; }

 private:
  LoopHandlers& handlers_;
  KernelTimer timer_;
  int epoll_ = checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
  bool stopped_ = false;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Menu menu;
  bench::add_lateness<bench::BareTimerfd>(menu[""]);
  return bench::serve(argc, argv, "", menu);
}
