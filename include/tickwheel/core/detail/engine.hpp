#pragma once

// The engine behind `Wheel` and `Timer`. Start reading here.
//
// THE WORKLOAD. A server holds millions of timeouts, and cancels or postpones nearly all of them
// before they are due. With so many, each operation waits for memory. Its cost is set by how many
// operations the processor can overlap meanwhile, so the fewer instructions each has, the better.
//
// THE TRADE-OFF. Starting, postponing and cancelling do as little as they can, and leave the rest
// to the next advance, which spreads it over many ticks. What that gives up is exact knowledge of
// the wheel: a timer may be filed too early and a slot may look fuller than it is, so a host
// sometimes wakes for nothing. No timer ever runs early or late for it. slots.hpp has the levels'
// ranges.
//
// A *node* is one timer. It lies inside a `Timer`, or in the pool if an id names it.
//
//   state       linked into    gets there by                  leaves by
//   idle        nothing        construction; a flush after    being scheduled
//                              a cancel; its last run
//   arriving    nothing        being scheduled, mostly        a flush of the journal; a cancel
//   filed       a slot         a flush; upkeep; the start     upkeep; its run; a cancel; a move to
//                              of a periodic timer's run      an earlier time
//   held        the advance    being scheduled by a callback  filing, when the advance reaches its
//                              for a tick that is due         target or stops
//   cancelled   its old list   a cancel                       a flush; a Timer also by a start
//   running     nothing        the start of a one-shot's run  its end; a Timer also by a start
//
// Arriving, filed and held nodes are *scheduled*. Postponing one only stores its new deadline.
//
//   part           owns                                                     file
//   TimeSource     the clock, and the cheap upper bound on the present      time_source.hpp
//   Journal        the nodes whose relinking has been put off               journal.hpp
//   Slots          the levels, and where in them a deadline belongs         slots.hpp
//   Upkeep         moving nodes down the levels as their time nears         upkeep.hpp
//   IdPool         ids, and the memory of their nodes                       id_pool.hpp
//   AdvanceState   the target, the held nodes and the running callback      advance_state.hpp
//   HostAlarm      telling the *host*, the loop that advances, when to wake host_alarm.hpp
//   Interrupts     requests from other threads                              interrupts.hpp
//
//   word        meaning
//   to settle   to flush the journal, if it has anything
//   routine     of a deadline: it needs no new level, is no news to the host and is not held back
//   simple      of an id: one-shot, with no destructor to run
//   lasting     of a timer: the library's own, which `clear` leaves scheduled
//   alarm       the time at which the host has been told to advance
//   review      a look at the whole wheel, in case the alarm must be earlier for upkeep
//   to claim    to note which thread has the wheel, so that only that one calls the hook
//   surplus     empty blocks of the pool that are to be returned
//
// `Engine` schedules, moves and cancels with these parts, and `Advance` (advance.hpp) runs timers
// with them. Both call user code (callbacks, destructors of captures, hooks) only when every part
// is whole, because it may call straight back.

#include <tickwheel/core/callback.hpp>
#include <tickwheel/core/detail/advance_state.hpp>
#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/error.hpp>
#include <tickwheel/core/detail/host_alarm.hpp>
#include <tickwheel/core/detail/id_pool.hpp>
#include <tickwheel/core/detail/interrupts.hpp>
#include <tickwheel/core/detail/journal.hpp>
#include <tickwheel/core/detail/node.hpp>
#include <tickwheel/core/detail/period.hpp>
#include <tickwheel/core/detail/scope_exit.hpp>
#include <tickwheel/core/detail/slots.hpp>
#include <tickwheel/core/detail/time_source.hpp>
#include <tickwheel/core/detail/upkeep.hpp>
#include <tickwheel/core/detail/wakeup.hpp>
#include <tickwheel/core/options.hpp>
#include <tickwheel/core/stats.hpp>
#include <tickwheel/core/timer_id.hpp>

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace tickwheel::detail {

/// With the pool's two totals, these give the size and the stats. Most operations bump just one.
struct Tally {
  std::uint64_t timers_started = 0;
  std::uint64_t timers_cancelled = 0;
  std::uint64_t one_shot_timer_runs = 0;
  std::uint64_t one_shot_id_runs = 0;
  std::uint64_t periodic_runs = 0;
};

/// It is aligned so that a Timer can keep its flags below the engine's address.
class alignas(flag::all + 1) Engine {
 public:
  explicit Engine(const WheelOptions& options)
      : time_{options},
        slots_{checked_resolution(options.resolution), time_.reached()},
        pool_{options.max_timers} {}

  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  ~Engine() {
    interrupts_.disconnect_all();
    remove_hook();
    drop_all();
  }

  /// The engine that a Timer belongs to. Its address is in the node, which is often not in the
  /// cache. The answer is therefore this thread's last one, and the node only has to confirm it:
  /// the processor runs on past a branch that it predicts, where it would wait for an address.
  [[nodiscard]] TICKWHEEL_INLINE static Engine& of(const OwnedNode& node) noexcept {
    static thread_local Engine* last = nullptr;
    Engine* engine = last;
    const auto address = static_cast<std::uintptr_t>(node.tag & ~flag::all);
    if (opaque(reinterpret_cast<std::uintptr_t>(engine)) != address) [[unlikely]] {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): sharing a word keeps a Timer at 64 bytes
      last = engine = reinterpret_cast<Engine*>(address);
    }
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): no tag has a null address
    return *engine;
  }

  // The parts

  [[nodiscard]] TimeSource& time() noexcept { return time_; }
  [[nodiscard]] const TimeSource& time() const noexcept { return time_; }
  [[nodiscard]] const Timeline& timeline() const noexcept { return slots_.timeline(); }
  [[nodiscard]] Slots& slots() noexcept { return slots_; }
  [[nodiscard]] Upkeep& upkeep() noexcept { return upkeep_; }
  [[nodiscard]] IdPool& pool() noexcept { return pool_; }
  [[nodiscard]] const IdPool& pool() const noexcept { return pool_; }
  [[nodiscard]] Tally& tally() noexcept { return tally_; }
  [[nodiscard]] AdvanceState& advance() noexcept { return advance_; }
  [[nodiscard]] Interrupts& interrupts() noexcept { return interrupts_; }
  [[nodiscard]] const HostAlarm& alarm() const noexcept { return alarm_; }

  [[nodiscard]] TICKWHEEL_INLINE std::size_t size() const noexcept {
    return static_cast<std::size_t>(timers_scheduled() - tally_.timers_cancelled -
                                    tally_.one_shot_timer_runs - pool_.revoked());
  }

  [[nodiscard]] WheelStats stats() const noexcept {
    return {.scheduled = timers_scheduled(),
            .run = tally_.one_shot_id_runs + tally_.one_shot_timer_runs + tally_.periodic_runs,
            .cancelled = tally_.timers_cancelled + pool_.revoked() - tally_.one_shot_id_runs,
            .cascaded = upkeep_.nodes_moved(),
            .bytes = sizeof(Engine) + slots_.bytes() + pool_.bytes()};
  }

  // Scheduling and moving

  void reserve(std::size_t timers) {
    pool_.reserve(timers);
    slots_.make_room_for_all();
  }

  /// Refuses bad options. Otherwise, the deadline of a periodic timer's first run.
  [[nodiscard]] TimePoint first_run(Delay period, const PeriodicOptions& options) {
    check_period(period.duration(), options.missed, timeline().resolution());
    return time_.deadline_after(options.first.value_or(period).duration());
  }

  template <class F>
  TICKWHEEL_INLINE TimerId schedule_once(TimePoint deadline, F&& function) {
    if constexpr (Callable::trivial<F>) {
      if (slots_.is_routine(deadline) && !detail::is_empty(function)) [[likely]] {
        if (const IdPool::FreeNode free = pool_.try_acquire(); free.node != nullptr) [[likely]] {
          free.node->prev = free.node;
          free.node->deadline = deadline;
          free.node->callable.emplace(std::forward<F>(function));
          const TimerId id = pool_.issue(free, 0);
          note(*free.node);
          return id;
        }
      }
      // A copy, so that the original need not be in memory on the way above.
      return schedule(deadline, std::decay_t<F>(std::forward<F>(function)), 0, {});
    } else {
      return schedule(deadline, std::forward<F>(function), 0, {});
    }
  }

  /// `periodic_flags` is zero for a one-shot timer, whose `period` is ignored.
  template <class F>
  TICKWHEEL_NOINLINE TimerId schedule(TimePoint deadline, F&& function,
                                      std::uint64_t periodic_flags, Duration period) {
    detail::refuse_empty(function);
    // What can fail comes before the callable is moved from.
    slots_.make_room(deadline);
    Node& node = pool_.acquire(HostAlarm::review_batch);
    ScopeExit undo{[&] { pool_.release(node, IdPool::Trim::later); }};
    if (periodic_flags != 0) {
      pool_.set_period(node, period);
    }
    node.callable.emplace(std::forward<F>(function));
    if (pool_.full()) [[unlikely]] {  // the callable's constructor has scheduled too
      node.callable.destroy();
      IdPool::refuse();
    }
    undo.dismiss();
    const TimerId id =
        pool_.issue({&node, node.tag},
                    periodic_flags | (node.callable.has_destructor() ? flag::has_destructor : 0));
    file(node, deadline);
    return id;
  }

  TICKWHEEL_INLINE void reschedule(Node& node, TimePoint deadline) {
    assert(node.pooled());
    if (slots_.is_routine(deadline) && deadline >= node.deadline) [[likely]] {
      node.deadline = deadline;
    } else {
      slots_.make_room(deadline);
      move(node, deadline);
    }
  }

  TICKWHEEL_INLINE void start(OwnedNode& node, TimePoint deadline, Duration interval,
                              std::uint64_t flags) {
    if (!slots_.is_routine(deadline) || (node.scheduled() && deadline < node.deadline))
        [[unlikely]] {
      start_otherwise(node, deadline, interval, flags);
      return;
    }
    const bool postponed = node.scheduled();
    node.deadline = deadline;
    set_mode(node, interval, flags);
    if (postponed) {
      return;
    }
    if (node.idle()) {
      node.prev = &node;
    }
    note_unless_last(node);
    if (++tally_.timers_started % HostAlarm::review_batch == 0 && alarm_.host_waits())
        [[unlikely]] {
      review_alarm();
    }
  }

  // Cancelling

  TICKWHEEL_INLINE bool cancel_id(TimerId id) noexcept {
    if (!id_tag::is_simple(id.to_integer())) [[unlikely]] {
      return cancel_any_id(id);
    }
    Node* node = pool_.find_tag(id.to_integer());
    if (node == nullptr) [[unlikely]] {
      return false;
    }
    const std::uint64_t tag = pool_.revoke_simple(*node, id.to_integer());
    if (journal_.ends_with(*node)) {  // an id has one entry until it is cancelled
      journal_.drop_last();
      pool_.release_simple(*node, tag, IdPool::Trim::later);
    } else {
      node->tag = tag + flag::cancelled_id;
      node->prefetch_neighbours();
      prefetch_node(node);  // for the id that will reuse it
      note(*node);
    }
    note_cancel();
    return true;
  }

  TICKWHEEL_INLINE void cancel_timer(OwnedNode& node) noexcept {
    mark_cancelled(node);
    node.prefetch_neighbours();
    note_unless_last(node);
    note_cancel();
  }

  /// For a Timer that is being destroyed: it cancels, and leaves no trace of the node.
  TICKWHEEL_INLINE void forget_timer(OwnedNode& node) noexcept {
    const bool was_scheduled = node.scheduled();
    if (was_scheduled) {
      mark_cancelled(node);
    }
    settle();
    if (!node.idle()) {
      node.unlink();
      node.prev = nullptr;
    }
    if (was_scheduled) {
      note_cancel();
    }
  }

  /// Destroys a revoked id's callable, and releases its node.
  TICKWHEEL_INLINE void dispose(Node& node, IdPool::Trim trim) noexcept {
    assert(!node.pooled());
    node.callable.destroy();
    pool_.release(node, trim);
  }

  void clear() noexcept {
    List dropped;
    unschedule_all_but([](const Node& node) { return node.callable.lasting(); }, dropped);
    claim_for_hook();
    interrupts_.raise_for_clear();
    dispose_all(dropped);
  }

  /// Lasting timers too, and whatever the destructors of captures schedule meanwhile.
  void drop_all() noexcept {
    do {
      List dropped;
      unschedule_all_but([](const Node&) { return false; }, dropped);
      dispose_all(dropped);
    } while (size() != 0);
  }

  /// Does what scheduling and cancelling have put off. It comes before any other use of a list.
  TICKWHEEL_INLINE void settle() noexcept {
    if (!journal_.empty()) {
      flush_journal();
    }
  }

  void return_spare_memory() noexcept {
    settle();
    pool_.return_surplus(unlimited);
  }

  // Telling the host

  [[nodiscard]] std::optional<TimePoint> next_wakeup() noexcept {
    claim_for_hook();
    return or_sooner_if_interrupted(alarm_.host_waits() && alarm_.is_next_wakeup() ? alarm_.time()
                                                                                   : find_wakeup());
  }

  /// For `WheelHost`.
  [[nodiscard]] std::optional<TimePoint> host_alarm() noexcept {
    claim_for_hook();
    return or_sooner_if_interrupted(alarm_.host_waits() && !alarm_.is_next_wakeup() ? alarm_.time()
                                                                                    : find_alarm());
  }

  template <class F>
  void set_hook(F&& hook, HostAlarm::OnEmpty on_empty) {
    interrupts_.claim();
    alarm_.install(std::forward<F>(hook), on_empty);
    if (!advance_.running()) {
      renew_alarm();
    }
  }

  void remove_hook() noexcept {
    claim_for_hook();
    alarm_.remove();
  }

  /// These two enclose every advance.
  TICKWHEEL_INLINE void host_is_awake() noexcept {
    if (alarm_.has_hook()) {
      interrupts_.claim();
      alarm_.suspend();
    }
  }
  TICKWHEEL_INLINE void host_may_sleep() noexcept {
    if (alarm_.has_hook()) {
      renew_alarm();
      if (!alarm_.is_next_wakeup()) {
        alarm_.tell_host();
      }
    }
  }

  // Checking the thread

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

  static Duration checked_resolution(Duration resolution) {
    if (resolution.count() <= 0) {
      fail<std::invalid_argument>("tickwheel: the resolution must be positive");
    }
    return resolution;
  }

  [[nodiscard]] TICKWHEEL_INLINE std::uint64_t timers_scheduled() const noexcept {
    return tally_.timers_started + pool_.issued();
  }

  // Scheduling and moving

  TICKWHEEL_INLINE void note(Node& node) noexcept {
    if (journal_.note(node)) [[unlikely]] {
      flush_journal();
    }
  }
  TICKWHEEL_INLINE void note_unless_last(Node& node) noexcept {
    if (!journal_.ends_with(node)) {
      note(node);
    }
  }

  TICKWHEEL_NOINLINE void flush_journal() noexcept {
    std::size_t released = 0;
    journal_.flush([&](Node& node) TICKWHEEL_INLINE_LAMBDA {
      if (node.idle()) [[unlikely]] {
        return;  // an earlier entry has ended it
      }
      if (!node.arriving()) {
        node.unlink();
      }
      if (node.cancelled_timer()) {
        node.prev = nullptr;
      } else if (node.cancelled_id()) {
        node.prev = nullptr;
        pool_.release_simple(node, node.tag -= flag::cancelled_id, IdPool::Trim::later);
        ++released;
      } else {
        slots_.file(node);
      }
    });
    if (pool_.has_surplus()) [[unlikely]] {
      pool_.return_surplus(released);
    }
  }

  TICKWHEEL_INLINE void set_mode(OwnedNode& node, Duration interval, std::uint64_t flags) noexcept {
    node.interval = interval;
    node.tag = reinterpret_cast<std::uintptr_t>(this) + flags;
  }

  TICKWHEEL_NOINLINE void start_otherwise(OwnedNode& node, TimePoint deadline, Duration interval,
                                          std::uint64_t flags) {
    slots_.make_room(deadline);
    settle();
    set_mode(node, interval, flags);
    if (node.scheduled()) {
      move(node, deadline);
    } else {
      ++tally_.timers_started;
      file(node, deadline);
    }
  }

  /// Gives a scheduled node a deadline that the slots have room for.
  TICKWHEEL_NOINLINE void move(Node& node, TimePoint deadline) noexcept {
    if (deadline >= node.deadline && deadline > timeline().time() &&
        !advance_.holds_back(deadline)) {
      node.deadline = deadline;
    } else {
      settle();
      node.unlink();
      file(node, deadline);
    }
  }

  /// The same for a node that is counted as scheduled, but is in no list.
  TICKWHEEL_INLINE void file(Node& node, TimePoint deadline) noexcept {
    settle();
    node.deadline = deadline;
    if (slots_.is_routine(deadline) && !alarm_.host_waits()) [[likely]] {
      slots_.occupy_for(deadline).push_back(node);
    } else {
      file_and_tell_host(node);
    }
  }

  TICKWHEEL_NOINLINE void file_and_tell_host(Node& node) noexcept {
    advance_.file_for_later(node);
    if (!alarm_.host_waits()) {
      return;
    }
    if (alarm_.needs_review(timers_scheduled()) || advance_.has_work_left()) {
      review_alarm();
    } else {
      bring_alarm_forward(time_of(wakeup_for(slots_, node.deadline, size())));
    }
  }

  // Cancelling

  TICKWHEEL_INLINE void mark_cancelled(OwnedNode& node) noexcept {
    assert(node.scheduled());
    node.tag = reinterpret_cast<std::uintptr_t>(this) + flag::cancelled_timer;
    ++tally_.timers_cancelled;
  }

  TICKWHEEL_NOINLINE bool cancel_any_id(TimerId id) noexcept {
    Node* node = pool_.find(id);
    if (node == nullptr) {
      return false;
    }
    settle();
    node->unlink();
    pool_.revoke(*node);
    note_cancel();
    if (!advance_.leave_to_its_run(*node)) {
      dispose(*node, IdPool::Trim::now);
    }
    return true;
  }

  /// Ids with captures go to `dropped`, so that all are unscheduled before a destructor can look.
  template <class Stays>
  void unschedule_all_but(Stays stays, List& dropped) noexcept {
    settle();
    const bool had_timers = size() != 0;
    dropped.reset();
    const auto drop = [&](Node& node) {
      if (!node.pooled()) {
        node.prev = nullptr;
        ++tally_.timers_cancelled;
      } else if (id_tag::is_simple(node.tag)) {
        pool_.release_simple(node, pool_.revoke_simple(node, node.tag), IdPool::Trim::later);
      } else {
        pool_.revoke(node);
        if (!advance_.leave_to_its_run(node)) {
          dropped.push_back(node);
        }
      }
    };
    const auto take = [&](Link& link) {
      const bool goes = !stays(as_node(link));
      if (goes) {
        drop(as_node(link));
      }
      return goes;
    };
    slots_.take_if(take);
    advance_.take_held_if(take);
    if (had_timers) {
      note_cancel();
    }
  }

  void dispose_all(List& dropped) noexcept {
    dropped.take_all([&](Link& link) { dispose(as_node(link), IdPool::Trim::later); });
    return_spare_memory();
  }

  TICKWHEEL_INLINE void note_cancel() noexcept {
    if (alarm_.wants_to_hear_of_emptying() && size() == 0) [[unlikely]] {
      tell_host_of_emptying();
    }
  }

  // Telling the host

  TICKWHEEL_NOINLINE void tell_host_of_emptying() noexcept {
    settle();  // no advance may come to do it
    interrupts_.claim();
    alarm_.note_emptied();
  }

  /// Comes before each use of the alarm, which an interrupt may read; see `tell_of_interrupt`.
  void claim_for_hook() noexcept {
    if (alarm_.has_hook()) {
      interrupts_.claim();
    }
  }

  /// For a host that has a hook but cannot be woken from another thread. Another thread may be
  /// about to take the wheel over, so this changes nothing.
  void tell_of_interrupt() noexcept {
    if (alarm_.host_waits() && alarm_.time() > next_tick_time()) {
      alarm_.tell_host();
    }
  }

  void bring_alarm_forward(TimePoint time) noexcept {
    interrupts_.claim();
    alarm_.bring_forward(time);
  }

  TICKWHEEL_NOINLINE void review_alarm() noexcept {
    alarm_.note_review(timers_scheduled());
    bring_alarm_forward(find_wakeup().value_or(TimePoint::max()));
  }

  TICKWHEEL_NOINLINE void renew_alarm() noexcept {
    alarm_.set(alarm_.is_next_wakeup() ? find_wakeup() : find_alarm());
  }

  [[nodiscard]] TimePoint time_of(Tick tick) const noexcept {
    return tick == no_tick ? TimePoint::max() : timeline().time_of(tick);
  }
  [[nodiscard]] TimePoint next_tick_time() const noexcept {
    return time_of(timeline().tick_for(timeline().time()));
  }

  [[nodiscard]] std::optional<TimePoint> or_sooner_if_interrupted(
      std::optional<TimePoint> wakeup) const noexcept {
    return wakeup && interrupts_.any_raised() ? std::min(*wakeup, next_tick_time()) : wakeup;
  }

  [[nodiscard]] TICKWHEEL_NOINLINE std::optional<TimePoint> find_wakeup() noexcept {
    settle();
    if (size() == 0) {
      return std::nullopt;
    }
    return advance_.has_work_left() ? timeline().time() : time_of(first_wakeup(slots_, size()));
  }

  [[nodiscard]] std::optional<TimePoint> find_alarm() noexcept {
    return pool_.has_surplus() ? timeline().time() : find_wakeup();
  }

  TimeSource time_;
  Slots slots_;
  Tally tally_;
  HostAlarm alarm_{slots_};
  AdvanceState advance_{slots_, time_.reached()};
  IdPool pool_;
  Journal journal_;
  Upkeep upkeep_{slots_};
  Interrupts interrupts_{[this] { tell_of_interrupt(); }};
  ThreadCheck thread_check_ = nullptr;
  const void* thread_check_context_ = nullptr;
};

}  // namespace tickwheel::detail
