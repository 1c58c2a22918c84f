// ExpiringMap and KeyedTimers, and the same job done with the standard containers.

#include <chrono>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>

#include <tickwheel/patterns/expiring_map.hpp>
#include <tickwheel/patterns/keyed_timers.hpp>

#include "contenders/tickwheel_adapters.hpp"
#include "harness/menu.hpp"
#include "workloads/maps.hpp"

namespace bench {
namespace {

using Value = std::uint64_t;

class TickwheelMap : public OwnWheel {
 public:
  explicit TickwheelMap(const Setup& setup)
      : OwnWheel(setup), map_(wheel, {}, [count = setup.callback](Key, Value) { count(); }) {}

  void set(Key key, Millis ttl) { map_.insert_or_assign(key, key, ttl); }
  bool touch(Key key, Millis /*ttl*/) { return map_.touch(key); }
  void erase(Key key) { map_.erase(key); }

  bool get(Key key) {
    const Value* value = map_.find(key);
    return value != nullptr && *value == key;
  }

 private:
  tickwheel::ExpiringMap<Key, Value> map_;
};

class TickwheelKeys : public OwnWheel {
 public:
  explicit TickwheelKeys(const Setup& setup) : OwnWheel(setup), callback_(setup.callback) {}

  void set(Key key, Millis ttl) { timers_.schedule_after(key, ttl, callback_); }
  bool get(Key key) const { return timers_.scheduled(key); }
  bool touch(Key key, Millis /*ttl*/) { return timers_.touch(key); }
  void erase(Key key) { timers_.cancel(key); }

 private:
  tickwheel::KeyedTimers<Key> timers_{wheel};
  Count callback_;
};

/// An unordered_map of the values, and a multimap of their deadlines. With `cached_now` it reads
/// the clock once a tick, so a value may be found after its deadline or expire before it.
template <bool cached_now>
class StandardMaps {
 public:
  explicit StandardMaps(const Setup& setup)
      : real_clock_(setup.real_clock), callback_(setup.callback) {}

  void set(Key key, Millis ttl) {
    const auto [place, is_new] = entries_.try_emplace(key);
    Entry& entry = place->second;
    entry.value = key;
    if (is_new) {
      entry.deadline = now() + ttl;
      entry.place = deadlines_.emplace_hint(deadlines_.end(), entry.deadline, key);
    } else {
      move(entry, now() + ttl);
    }
  }

  bool get(Key key) const {
    const auto found = entries_.find(key);
    return found != entries_.end() && now() < found->second.deadline && found->second.value == key;
  }

  bool touch(Key key, Millis ttl) {
    const auto found = entries_.find(key);
    const Time time = now();
    const bool live = found != entries_.end() && time < found->second.deadline;
    if (live) {
      move(found->second, time + ttl);
    }
    return live;
  }

  void erase(Key key) {
    if (const auto found = entries_.find(key); found != entries_.end()) {
      deadlines_.erase(found->second.place);
      entries_.erase(found);
    }
  }

  void tick() {
    if (real_clock_) {
      poll_nothing();
    }
    last_tick_ = real_clock_ ? std::chrono::steady_clock::now() : last_tick_ + Millis{1};
    while (!deadlines_.empty() && deadlines_.begin()->first <= last_tick_) {
      erase(deadlines_.begin()->second);
      callback_();
    }
  }

 private:
  using Time = std::chrono::steady_clock::time_point;
  using Deadlines = std::multimap<Time, Key>;

  struct Entry {
    Value value;
    Time deadline;  // A copy, which saves `get` a cache miss.
    Deadlines::iterator place;
  };

  Time now() const {
    return real_clock_ && !cached_now ? std::chrono::steady_clock::now() : last_tick_;
  }

  void move(Entry& entry, Time deadline) {
    auto node = deadlines_.extract(entry.place);
    node.key() = entry.deadline = deadline;
    entry.place = deadlines_.insert(deadlines_.end(), std::move(node));
  }

  bool real_clock_;
  Count callback_;
  Time last_tick_ = std::chrono::steady_clock::now();
  std::unordered_map<Key, Entry> entries_;
  Deadlines deadlines_;
};

template <TimedMap M>
Row map_row() {
  return {{"map-real", map_operations<M>},
          {"map-longest", map_longest_call<M>},
          {"map-collide", map_colliding_keys<M>}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  return serve(argc, argv, BENCH_VERSION,
               {{"ExpiringMap", map_row<TickwheelMap>()},
                {"KeyedTimers", map_row<TickwheelKeys>()},
                {"std", map_row<StandardMaps<false>>()},
                {"std-cached-now", {{"map-real", map_operations<StandardMaps<true>>}}}});
}
