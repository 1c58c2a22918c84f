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

  /// A turn files the queued timers before it runs posted work; the second post gets a new turn.
  void catch_up() {
    for (int turn = 0; turn != 2; ++turn) {
      std::promise<void> reached;
      const auto done = reached.get_future();
      post([reached = std::move(reached)]() mutable { reached.set_value(); });
      done.wait();
    }
  }

  void stop() {
    EventLoop::stop();
    thread_.join();
  }

 private:
  std::thread thread_{[this] { run(); }};
};

class Locked : public Calls<tickwheel::TimerThread> {
 public:
  explicit Locked(SharedCount& fired) : Calls(fired, [] { return tickwheel::TimerThread{}; }) {}

  /// Each call has reached the wheel when it returns.
  void catch_up() {}
  void stop() { timers().shutdown(); }
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Menu menu;
  bench::add_cross_thread<bench::Remote>(menu["remote"]);
  bench::add_cross_thread<bench::Locked>(menu["TimerThread"]);
  return bench::serve(argc, argv, BENCH_VERSION, menu);
}
