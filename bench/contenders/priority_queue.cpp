// std::priority_queue with lazy cancel: an entry whose generation is out of date is skipped when it
// reaches the top.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <queue>
#include <vector>

#include "harness/rows.hpp"
#include "workloads/slots.hpp"

namespace bench {
namespace {

template <class Callable = Count>
class PriorityQueue {
 public:
  static constexpr bool slots_hold_ids = false;

  explicit PriorityQueue(const Setup& setup)
      : states_(setup, Callable{setup.callback}), queue_({}, make_storage(setup)) {}

  void start(std::size_t timer, Millis delay) {
    queue_.push({now_ + delay, static_cast<std::uint32_t>(timer), ++states_[timer].generation});
  }

  void start_every(std::size_t timer, Millis period) {
    states_[timer].period_ms = static_cast<std::uint32_t>(period.count());
    start(timer, period);
  }

  void cancel(std::size_t timer) { ++states_[timer].generation; }
  void refresh(std::size_t timer, Millis delay) { start(timer, delay); }

  void tick() {
    ++now_;
    while (!queue_.empty() && queue_.top().deadline <= now_) {
      const Entry entry = queue_.top();
      queue_.pop();
      const State& state = states_[entry.timer];
      if (state.generation != entry.generation) {
        continue;
      }
      if (state.period_ms != 0) {
        start(entry.timer, Millis{state.period_ms});
      }
      state.callback();
    }
  }

  const auto& slots() const { return states_; }

 private:
  struct State {
    explicit State(Callable callable) : callback(callable) {}

    std::function<void()> callback;
    std::uint32_t generation = 0;
    std::uint32_t period_ms = 0;
  };

  struct Entry {
    Millis deadline;
    std::uint32_t timer;
    std::uint32_t generation;

    bool operator>(const Entry& other) const { return deadline > other.deadline; }
  };

  static std::vector<Entry> make_storage(const Setup& setup) {
    std::vector<Entry> storage(setup.preallocate ? setup.starts : 0, Entry{Millis{1}, 1, 1});
    observe(storage);
    storage.clear();
    return storage;
  }

  Millis now_{};
  Slots<State> states_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Menu menu;
  bench::add_virtual_time<bench::PriorityQueue<>, bench::PriorityQueue<bench::WideCount>>(menu[""]);
  return bench::serve(argc, argv, "", menu);
}
