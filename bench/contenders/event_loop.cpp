// tickwheel's EventLoop, for lateness.

#include <optional>

#include <tickwheel/loop.hpp>

#include "harness/rows.hpp"

namespace bench {
namespace {

template <int spin_micros>
class TickwheelLoop {
 public:
  explicit TickwheelLoop(LoopHandlers& handlers) : handlers_(handlers) {}

  void watch(int fd) {
    watcher_.emplace(loop_, fd, tickwheel::Interest::read,
                     [this](tickwheel::Ready) { handlers_.on_readable(); });
  }

  void arm(Micros wait) { timer_.start(wait); }
  void run() { loop_.run(); }
  void stop() { loop_.stop(); }

 private:
  LoopHandlers& handlers_;
  tickwheel::EventLoop loop_{{.spin = Micros{spin_micros}}};
  tickwheel::Timer timer_{loop_.timers(), [this] { handlers_.on_timer(); }};
  std::optional<tickwheel::Watcher> watcher_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Menu menu;
  bench::add_lateness<bench::TickwheelLoop<0>>(menu[""]);
  bench::add_lateness<bench::TickwheelLoop<200>>(menu["spin"]);
  return bench::serve(argc, argv, BENCH_VERSION, menu);
}
