#pragma once

#include <tickwheel/core/callback.hpp>
#include <tickwheel/core/clock.hpp>
#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/error.hpp>
#include <tickwheel/core/detail/node.hpp>
#include <tickwheel/core/detail/pool.hpp>
#include <tickwheel/core/detail/scope_exit.hpp>
#include <tickwheel/core/detail/slots.hpp>
#include <tickwheel/core/options.hpp>
#include <tickwheel/core/stats.hpp>
#include <tickwheel/core/timer_id.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace tickwheel::detail {

/// What `Wheel` and `Timer` share: the life of a node from scheduling to running. All user code
/// (callbacks, destructors of captures, the hook) is called from here, and only when the state is
/// whole, because it may call straight back.
///
/// It is aligned so that a Timer can keep its flags below the engine's address.
class alignas(flag::all + 1) Engine {
 public:
  explicit Engine(const WheelOptions& options)
      : clock_{options.clock},
        manual_{clock_ == manual_time},
        now_{manual_ ? TimePoint{} : clock_.read()},
        slots_{checked_resolution(options.resolution), now_},
        pool_{options.max_timers},
        target_{now_} {
    held_.reset();
  }

  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  ~Engine() {
    remove_hook();
    // The destructors of captures may schedule more.
    while (size() != 0) {
      clear();
    }
  }

  [[nodiscard]] const Clock& clock() const noexcept { return clock_; }
  [[nodiscard]] const Timeline& timeline() const noexcept { return slots_.timeline(); }
  [[nodiscard]] bool has_spare_memory() const noexcept { return pool_.has_surplus(); }

  [[nodiscard]] TICKWHEEL_INLINE TimePoint now() const {
    return manual_ ? now_ : std::max(clock_.read(), now_);
  }

  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(scheduled_ - cancelled_ - one_shot_runs_);
  }

  [[nodiscard]] WheelStats stats() const noexcept {
    return {.scheduled = scheduled_,
            .run = one_shot_runs_ + periodic_runs_,
            .cancelled = cancelled_,
            .cascaded = slots_.cascaded(),
            .bytes = sizeof(Engine) + slots_.bytes() + pool_.bytes()};
  }

  void reserve(std::size_t timers) {
    pool_.reserve(timers);
    slots_.make_room_for_all();
  }

  /// Refuses bad options. Otherwise, the deadline of a periodic timer's first run.
  [[nodiscard]] TimePoint first_run(Delay period, const PeriodicOptions& options) const {
    if (period.duration() < timeline().resolution()) {
      fail<std::invalid_argument>("tickwheel: the period is shorter than the wheel's resolution");
    }
    if (options.missed < Missed::skip || options.missed > Missed::delay) {
      fail<std::invalid_argument>("tickwheel: the policy for missed runs is not one of Missed");
    }
    return saturating_add(now(), options.first.value_or(period).duration());
  }

  /// `periodic_flags` is zero for a one-shot timer, whose `period` is ignored.
  template <class F>
  TICKWHEEL_INLINE TimerId schedule(TimePoint deadline, F&& function,
                                    std::uint64_t periodic_flags = 0, Duration period = {}) {
    refuse_empty(function);
    // What can fail comes before the callable is moved from.
    make_room(deadline);
    Node& node = pool_.acquire();
    ScopeExit undo{[&] { pool_.release(node, Pool::Trim::later); }};
    if (periodic_flags != 0) {
      pool_.make_room_for_period(node);
      pool_.period(node) = period;
    }
    node.callable.emplace(std::forward<F>(function));
    undo.dismiss();
    const TimerId id = pool_.issue(node, periodic_flags);
    ++scheduled_;
    file(node, deadline);
    return id;
  }

  [[nodiscard]] TICKWHEEL_INLINE Node* find(TimerId id) const noexcept { return pool_.find(id); }

  /// Pre: scheduled.
  TICKWHEEL_INLINE void reschedule(Node& node, TimePoint deadline) {
    if (plain(deadline) && deadline >= node.deadline) [[likely]] {
      node.deadline = deadline;
    } else {
      make_room(deadline);
      move(node, deadline);
    }
  }

  TICKWHEEL_INLINE void start(OwnedNode& node, TimePoint deadline, Duration interval,
                              std::uint64_t flags) {
    if (plain(deadline) && !node.scheduled()) [[likely]] {
      set_mode(node, interval, flags);
      ++scheduled_;
      node.deadline = deadline;
      slots_.file_in_reach(node, deadline);
    } else {
      start_otherwise(node, deadline, interval, flags);
    }
  }

  /// Pre: scheduled.
  TICKWHEEL_INLINE void cancel_pooled(Node& node) noexcept {
    node.unlink();
    pool_.revoke(node);
    count_cancel();
    if (&node == running_) [[unlikely]] {
      running_ = nullptr;
    } else {
      dispose(node, Pool::Trim::now);
    }
  }

  /// Pre: scheduled.
  TICKWHEEL_INLINE void cancel_owned(OwnedNode& node) noexcept {
    node.unlink();
    node.prev = nullptr;
    count_cancel();
  }

  /// The Timer whose callback is running is being destroyed.
  void forget_running() noexcept { running_ = nullptr; }

  void clear() noexcept {
    if (size() == 0) {
      return;
    }
    // Everything is unscheduled before the first destructor of a capture can look.
    List dropped;
    dropped.reset();
    const auto drop = [&](Link& link) {
      Node& node = as_node(link);
      if (!node.pooled()) {
        node.prev = nullptr;
        return;
      }
      pool_.revoke(node);
      if (&node == running_) {
        running_ = nullptr;
      } else {
        dropped.push_back(node);
      }
    };
    slots_.take_all(drop);
    held_.take_all(drop);
    cancelled_ += size();
    note_cancel();
    dropped.take_all([&](Link& link) { dispose(as_node(link), Pool::Trim::now); });
  }

  /// Raises the target to `time`, or with a clock at most to `now()`, and runs what is due.
  template <class Observer>
  std::size_t advance_to(TimePoint time, std::size_t budget, Observer&& observer) {
    refuse_nesting();
    target_ = std::max(target_, manual_ ? time : std::min(time, now()));
    target_tick_ = timeline().last_tick_by(target_);
    if (!manual_) {
      now_ = missed_by_ = target_;
    }
    return run_due(budget, observer);
  }

  /// The time that an advance with no time of its own heads for.
  [[nodiscard]] TimePoint default_target() const noexcept {
    return manual_ ? target_ : TimePoint::max();
  }

  [[nodiscard]] TimePoint target_after(Delay delay) const {
    if (!manual_) {
      fail<std::logic_error>("tickwheel: advance_by needs a wheel on manual_time");
    }
    return saturating_add(target_, delay.duration());
  }

  [[nodiscard]] std::optional<TimePoint> next_wakeup() const noexcept {
    return hook_ && !advancing_ ? announced_ : find_wakeup();
  }

  template <class F>
  void set_hook(F&& hook) {
    refuse_empty(hook);
    if (hook_) {
      fail<std::logic_error>("tickwheel: the wheel already has an on_wakeup_change hook");
    }
    hook_ = Callback{std::forward<F>(hook)};
    announced_ = find_wakeup();
    update_watched();
  }

  void remove_hook() noexcept {
    const Callback removed = std::exchange(hook_, nullptr);
    update_watched();
  }

  using ThreadCheck = void (*)(const void* context);

  void set_thread_check(ThreadCheck check, const void* context) noexcept {
    thread_check_ = check;
    thread_check_context_ = context;
  }

  TICKWHEEL_INLINE void check_thread() const noexcept {
#if !defined(NDEBUG)
    if (thread_check_ != nullptr) {
      thread_check_(thread_check_context_);
    }
#endif
  }

 private:
  friend struct Inspector;

  /// An advance may move this many nodes, and `upkeep_per_callback` more for each of its budget.
  static constexpr std::size_t base_upkeep = 1024;
  static constexpr std::size_t upkeep_per_callback = 4;
  /// An advance returns one surplus pool segment, and one more for this many callbacks run.
  static constexpr std::size_t callbacks_per_segment_returned = 2048;

  static Duration checked_resolution(Duration resolution) {
    if (resolution.count() <= 0) {
      fail<std::invalid_argument>("tickwheel: the resolution must be positive");
    }
    return resolution;
  }

  // Scheduling

  /// Whether filing this deadline takes nothing but linking the node.
  [[nodiscard]] TICKWHEEL_INLINE bool plain(TimePoint deadline) const noexcept {
    return slots_.in_reach(deadline) && !watched_;
  }

  void update_watched() noexcept { watched_ = advancing_ ? holding_ : static_cast<bool>(hook_); }

  TICKWHEEL_INLINE void make_room(TimePoint deadline) {
    if (!slots_.in_reach(deadline)) [[unlikely]] {
      slots_.make_room(deadline);
    }
  }

  TICKWHEEL_INLINE void set_mode(OwnedNode& node, Duration interval, std::uint64_t flags) noexcept {
    node.interval = interval;
    node.tag = reinterpret_cast<std::uintptr_t>(this) + flags;
  }

  TICKWHEEL_NOINLINE void start_otherwise(OwnedNode& node, TimePoint deadline, Duration interval,
                                          std::uint64_t flags) {
    make_room(deadline);
    set_mode(node, interval, flags);
    if (node.scheduled()) {
      move(node, deadline);
    } else {
      ++scheduled_;
      file(node, deadline);
    }
  }

  /// Pre: scheduled, and there is room for the deadline.
  TICKWHEEL_NOINLINE void move(Node& node, TimePoint deadline) noexcept {
    if (deadline >= node.deadline && deadline > timeline().time() && !must_hold(deadline)) {
      node.deadline = deadline;
    } else {
      node.unlink();
      file(node, deadline);
    }
  }

  /// Pre: counted as scheduled but in no list, and there is room for the deadline.
  TICKWHEEL_INLINE void file(Node& node, TimePoint deadline) noexcept {
    node.deadline = deadline;
    if (plain(deadline)) [[likely]] {
      slots_.file_in_reach(node, deadline);
    } else {
      file_watched(node);
    }
  }

  TICKWHEEL_NOINLINE void file_watched(Node& node) noexcept {
    if (must_hold(node.deadline)) {
      held_.push_back(node);
      return;
    }
    slots_.file(node);
    if (!hook_ || advancing_) {
      return;
    }
    const std::optional<TimePoint> wakeup =
        announced_ ? time_of(slots_.wakeup_for(node.deadline, size())) : find_wakeup();
    if (!announced_ || wakeup < announced_) {
      announced_ = wakeup;
      hook_();
    }
  }

  /// The tick after the target is held too, since the overdue will join it, and must keep their
  /// place in its order.
  [[nodiscard]] bool must_hold(TimePoint deadline) const noexcept {
    return holding_ && timeline().tick_for(deadline) <= target_tick_ + 1;
  }

  TICKWHEEL_INLINE void count_cancel() noexcept {
    ++cancelled_;
    if (watched_) [[unlikely]] {
      note_cancel();
    }
  }

  TICKWHEEL_NOINLINE void note_cancel() noexcept {
    if (hook_ && !advancing_ && size() == 0) {
      announced_.reset();
      hook_();
    }
  }

  /// Pre: revoked.
  TICKWHEEL_INLINE void dispose(Node& node, Pool::Trim trim) noexcept {
    node.callable.destroy();
    pool_.release(node, trim);
  }

  // Waking

  [[nodiscard]] TimePoint time_of(Tick tick) const noexcept {
    return tick == no_tick ? TimePoint::max() : timeline().time_of(tick);
  }

  [[nodiscard]] TICKWHEEL_NOINLINE std::optional<TimePoint> find_wakeup() const noexcept {
    if (size() == 0) {
      return std::nullopt;
    }
    // Inside a callback, being short of the target does not mean that work is left.
    if (slots_.behind(advancing_ && held_.empty() ? timeline().tick() : target_tick_)) {
      return timeline().time();
    }
    return time_of(slots_.next_wakeup(size()));
  }

  // Advancing

  void refuse_nesting() const {
    if (advancing_) {
      fail<std::logic_error>("tickwheel: a callback cannot advance its own wheel");
    }
  }

  template <class Observer>
  TICKWHEEL_INLINE std::size_t run_due(std::size_t budget, Observer& observer) {
    const Tick since = timeline().tick();
    constexpr std::size_t largest_budget = (unlimited - base_upkeep) / upkeep_per_callback;
    upkeep_left_ = base_upkeep + std::min(budget, largest_budget) * upkeep_per_callback;
    advancing_ = true;
    // After an exception the wheel still moves on to the next work, as it does after a budget.
    ScopeExit unwind{[&] {
      seek();
      finish(since, 0);
    }};
    std::size_t budget_left = budget;
    while (seek() && budget_left != 0) {
      List& due = slots_.due();
      const TimePoint time = timeline().time();
      do {
        Node& node = as_node(due.pop_front());
        observer(node.deadline);
        run(node);
      } while (--budget_left != 0 && !due.empty() && as_node(*due.next).deadline <= time);
    }
    unwind.dismiss();
    finish(since, budget - budget_left);
    return budget - budget_left;
  }

  /// Moves towards the target. True: there is a timer to run at the front of `slots_.due()`.
  bool seek() noexcept {
    const bool found = slots_.seek(target_tick_, upkeep_left_);
    if (manual_) {
      now_ = std::max(now_, timeline().time());
    } else {
      holding_ = timeline().tick() != target_tick_;
      if (!holding_) {
        file_held();
      }
    }
    watched_ = holding_;
    return found;
  }

  void file_held() noexcept {
    held_.take_all([this](Link& link) { slots_.file(as_node(link)); });
  }

  void finish(Tick since, std::size_t callbacks_run) noexcept {
    if (holding_) {
      holding_ = false;
      file_held();
    }
    if (!slots_.behind(target_tick_)) {
      now_ = target_;
      slots_.drain_ahead(since, size(), upkeep_left_);
    }
    if (pool_.has_surplus()) [[unlikely]] {
      pool_.return_surplus(1 + callbacks_run / callbacks_per_segment_returned);
    }
    advancing_ = false;
    update_watched();
    if (hook_) {
      announced_ = find_wakeup();
    }
  }

  /// Pre: just taken out of `slots_.due()`.
  TICKWHEEL_INLINE void run(Node& node) {
    if (node.pooled()) {
      if (node.periodic()) {
        run_periodic_id(node);
      } else {
        run_one_shot_id(node);
      }
    } else {
      run_timer(static_cast<OwnedNode&>(node));
    }
  }

  TICKWHEEL_INLINE void run_one_shot_id(Node& node) {
    ++one_shot_runs_;
    pool_.revoke(node);
    const ScopeExit afterwards{[&] { dispose(node, Pool::Trim::later); }};
    node.callable.invoke();
  }

  TICKWHEEL_INLINE void run_periodic_id(Node& node) {
    schedule_next_run(node, pool_.period(node));
    running_ = &node;
    const ScopeExit afterwards{[&] {
      if (std::exchange(running_, nullptr) == nullptr) [[unlikely]] {
        dispose(node, Pool::Trim::later);
      }
    }};
    node.callable.invoke();
  }

  /// The callback may destroy its Timer, so the callable runs from the stack.
  TICKWHEEL_INLINE void run_timer(OwnedNode& node) {
    if (node.periodic()) {
      schedule_next_run(node, node.interval);
    } else {
      ++one_shot_runs_;
      node.prev = nullptr;
    }
    Callable callable;
    callable.take(node.callable);
    running_ = &node;
    const ScopeExit afterwards{[&] {
      if (std::exchange(running_, nullptr) != nullptr) [[likely]] {
        node.callable.take(callable);
      } else {
        callable.destroy();
      }
    }};
    callable.invoke();
  }

  TICKWHEEL_INLINE void schedule_next_run(Node& node, Duration period) noexcept {
    ++periodic_runs_;
    node.deadline = saturating_add(node.deadline, period);
    if (node.deadline <= missed_by_) [[unlikely]] {
      node.deadline = after_missed_run(node, period);
    }
    slots_.file(node);
  }

  /// Pre: `node.deadline` is that of the first run missed.
  [[nodiscard]] TICKWHEEL_NOINLINE TimePoint after_missed_run(const Node& node,
                                                              Duration period) const noexcept {
    if (node.missed() == Missed::burst) {
      return node.deadline;
    }
    if (node.missed() == Missed::delay) {
      return saturating_add(missed_by_, period);
    }
    const Duration past_grid_point{span(node.deadline, missed_by_) %
                                   static_cast<std::uint64_t>(period.count())};
    return saturating_add(missed_by_, period - past_grid_point);
  }

  Clock clock_;
  bool manual_;
  /// Whether filing or cancelling has more to do: to hold the node, or to tell the hook.
  bool watched_ = false;
  /// With a clock, what callbacks schedule must wait for a later advance. While this advance has
  /// ticks still to pass, such nodes are kept in `held_`.
  bool holding_ = false;
  bool advancing_ = false;
  /// Manual time: the present. With a clock: the time reached.
  TimePoint now_;
  /// Mutable because looking for the next wake-up closes the empty slots on the way, which is what
  /// keeps the next look short.
  mutable Slots slots_;
  Pool pool_;
  /// Each operation bumps one of these, and the size follows from them.
  std::uint64_t scheduled_ = 0;
  std::uint64_t cancelled_ = 0;
  std::uint64_t one_shot_runs_ = 0;
  std::uint64_t periodic_runs_ = 0;
  /// The Timer or periodic id whose callback is running. Nulled if it is destroyed or cancelled,
  /// which leaves its captures for the run to release.
  Node* running_ = nullptr;
  TimePoint target_;
  Tick target_tick_ = 0;
  /// A periodic run due by this time is missed. Manual time misses nothing.
  TimePoint missed_by_ = TimePoint::min();
  std::size_t upkeep_left_ = 0;
  List held_;
  Callback hook_;
  /// With a hook, `next_wakeup()` as the host last had reason to read it.
  std::optional<TimePoint> announced_;
  ThreadCheck thread_check_ = nullptr;
  const void* thread_check_context_ = nullptr;
};

}  // namespace tickwheel::detail
