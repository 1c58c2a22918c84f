// A wheel that another loop drives, and that has to tell that loop when to wake.

#include <poll.h>
#include <uv.h>

#include <stdexcept>

#include <tickwheel/adapters/libuv.hpp>
#include <tickwheel/loop/timer_fd.hpp>

#include "contenders/tickwheel_adapters.hpp"
#include "harness/rows.hpp"

namespace bench {
namespace {

class UnderTimerFd {
 public:
  explicit UnderTimerFd(const Setup& /*setup*/) {}

  void tick() {
    pollfd ready{.fd = timer_fd_.fd(), .events = POLLIN, .revents = 0};
    if (poll(&ready, 1, 0) == 1) {
      timer_fd_.advance();
    }
  }

 protected:
  tickwheel::Wheel wheel;

 private:
  tickwheel::TimerFd timer_fd_{wheel};
};

class UnderLibuv {
 public:
  explicit UnderLibuv(const Setup& /*setup*/) {}

  void tick() { uv_run(&loop_, UV_RUN_NOWAIT); }

 private:
  /// It outlives the adapter, and runs once more to close that one's handles.
  struct Loop : uv_loop_t {
    Loop() : uv_loop_t{} {
      if (const int error = uv_loop_init(this); error != 0) {
        throw std::runtime_error(uv_strerror(error));
      }
    }
    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;
    ~Loop() {
      uv_run(this, UV_RUN_DEFAULT);
      uv_loop_close(this);
    }
  };

  Loop loop_;
  tickwheel::LibuvAdapter adapter_{&loop_};

 protected:
  tickwheel::Wheel& wheel = adapter_.timers();
};

template <Contender C>
Row add_cancel_row() {
  return {{"add-cancel-real", on_real_clock(add_cancel<C>)}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  return serve(argc, argv, BENCH_VERSION,
               {{"timer-TimerFd", add_cancel_row<TickwheelTimers<Count, UnderTimerFd>>()},
                {"timer-libuv", add_cancel_row<TickwheelTimers<Count, UnderLibuv>>()},
                {"ids-TimerFd", add_cancel_row<TickwheelIds<Count, UnderTimerFd>>()},
                {"ids-libuv", add_cancel_row<TickwheelIds<Count, UnderLibuv>>()}});
}
