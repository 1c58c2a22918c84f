// tickwheel's timers for several threads: a loop's remote handle, and TimerThread.

#include <future>
#include <stdexcept>
#include <thread>

#include <tickwheel/loop.hpp>
#include <tickwheel/threads.hpp>

#include "harness/rows.hpp"

namespace bench {
namespace {

template <class Timers>
class Calls {
 public:
  struct Slot {
    explicit Slot(const Calls& /*owner*/) {}
    tickwheel::TimerId id;
  };

  void start(Slot& slot, Millis delay) {
    slot.id = timers_.schedule_after(delay, [fired = &fired_] { ++*fired; });
  }

  void cancel(Slot& slot) {
    if (timers_.cancel(slot.id) != tickwheel::Cancel::prevented) {
      throw std::runtime_error("a timeout was not there to be cancelled");
    }
  }

  /// No timer runs until all that were queued with it or before it have been filed.
  void catch_up() {
    std::promise<void> reached;
    const auto done = reached.get_future();
    timers_.schedule_after(Millis{0},
                           [reached = std::move(reached)]() mutable { reached.set_value(); });
    done.wait();
  }

 protected:
  template <class Make>
  Calls(SharedCount& fired, Make make) : timers_(make()), fired_(fired) {}

  Timers& timers() { return timers_; }

 private:
  Timers timers_;
  SharedCount& fired_;
};

class Remote : tickwheel::EventLoop, public Calls<tickwheel::RemoteTimers> {
 public:
  explicit Remote(SharedCount& fired) : Calls(fired, [this] { return remote(); }) {}

  void stop() {
    EventLoop::stop();
    thread_.join();
  }

 private:
  std::thread thread_{[this] { run(); }};
};

class OwnThread : public Calls<tickwheel::TimerThread> {
 public:
  explicit OwnThread(SharedCount& fired) : Calls(fired, [] { return tickwheel::TimerThread{}; }) {}

  void stop() { timers().shutdown(); }
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Menu menu;
  bench::add_cross_thread<bench::Remote>(menu["remote"]);
  bench::add_cross_thread<bench::OwnThread>(menu["TimerThread"]);
  return bench::serve(argc, argv, BENCH_VERSION, menu);
}
