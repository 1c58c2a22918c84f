#pragma once

#include <tickwheel/core/callback.hpp>
#include <tickwheel/core/detail/callable.hpp>
#include <tickwheel/core/time.hpp>
#include <tickwheel/core/timer.hpp>
#include <tickwheel/core/wheel.hpp>
#include <tickwheel/patterns/detail/timer_map.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

namespace tickwheel {

/// One-shot timers named by the caller's own keys, at most one for each. It follows its wheel's
/// thread rule, and its destructor cancels them all. Callbacks and the destructors of their
/// captures may do anything to it, destroying it included. Clearing or destroying the wheel empties
/// it; once the wheel is gone, `schedule_*` must not be called.
template <class Key, class Hash = std::hash<Key>, class KeyEqual = std::equal_to<Key>>
class KeyedTimers {
 public:
  explicit KeyedTimers(Wheel& wheel) : timers_{wheel, {}} {}

  /// Runs `function` once after `delay`, in place of the key's timer if it has one. True: it had
  /// none. Throws `std::invalid_argument` for an empty callable, or `std::bad_alloc`, and then the
  /// key keeps its timer. Inside the callback, the key is free again.
  bool schedule_after(Key key, Delay delay, Callback function) {
    return schedule(std::move(key), std::move(function),
                    [delay](Timer& timer) { timer.start(delay); });
  }

  /// As `schedule_after`, at a time of the wheel's clock.
  bool schedule_at(Key key, TimePoint deadline, Callback function) {
    return schedule(std::move(key), std::move(function),
                    [deadline](Timer& timer) { timer.start_at(deadline); });
  }

  /// Moves the deadline to now plus `delay`, and keeps the callback. False: the key has no timer.
  bool reschedule_after(const Key& key, Delay delay) {
    auto* entry = timers_.find(key);
    if (entry != nullptr) {
      entry->timer.start(delay);
    }
    return entry != nullptr;
  }

  /// As `reschedule_after`, to a time of the wheel's clock.
  bool reschedule_at(const Key& key, TimePoint deadline) {
    auto* entry = timers_.find(key);
    if (entry != nullptr) {
      entry->timer.start_at(deadline);
    }
    return entry != nullptr;
  }

  /// Postpones the deadline to now plus the key's last delay. False, and no effect, if the key has
  /// no timer or its deadline was given as a time.
  bool touch(const Key& key) {
    auto* entry = timers_.find(key);
    return entry != nullptr && entry->timer.touch();
  }

  /// As `touch(key)`, with a time that the caller has read already.
  bool touch(const Key& key, TimePoint now) {
    auto* entry = timers_.find(key);
    return entry != nullptr && entry->timer.touch(now);
  }

  /// True: the key had a timer, which will not run. Its captures are released at once or, from
  /// the destructor of another key's capture, when that returns.
  bool cancel(const Key& key) {
    auto* entry = timers_.find(key);
    if (entry != nullptr) {
      timers_.remove(*entry);
    }
    return entry != nullptr;
  }

  [[nodiscard]] bool scheduled(const Key& key) const { return timers_.find(key) != nullptr; }

  /// The deadline as it was asked for; empty if the key has no timer.
  [[nodiscard]] std::optional<TimePoint> deadline(const Key& key) const {
    const auto* entry = timers_.find(key);
    return entry != nullptr ? entry->timer.deadline() : std::nullopt;
  }

  /// The number of keys that have a timer.
  [[nodiscard]] std::size_t size() const noexcept { return timers_.size(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  /// Cancels every key's timer. What the destructors of their captures schedule survives.
  void clear() noexcept { timers_.clear(); }

 private:
  struct Run {
    void operator()(const Key& /*key*/, Callback& function) const { function(); }
  };

  template <class Start>
  bool schedule(Key&& key, Callback&& function, Start start) {
    detail::refuse_empty(function);
    const std::uint32_t hash = timers_.hash_of(key);
    auto* const old = timers_.find(key, hash);
    timers_.insert(old, hash, std::move(key), std::move(function), start);
    return old == nullptr;
  }

  detail::TimerMap<Key, Callback, Run, Hash, KeyEqual> timers_;
};

}  // namespace tickwheel
