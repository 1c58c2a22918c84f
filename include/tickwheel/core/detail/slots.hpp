#pragma once

#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/levels.hpp>
#include <tickwheel/core/detail/list.hpp>
#include <tickwheel/core/detail/node.hpp>
#include <tickwheel/core/detail/timeline.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

namespace tickwheel::detail {

/// The hierarchy: it files nodes by deadline and brings them out in tick order. It runs no user
/// code.
///
/// It assumes that most timers are cancelled or postponed before they are due, so both are as
/// cheap as can be: a cancel only unlinks, and a postponement only stores. What it gives up is
/// exact knowledge of its slots. Their bits and counts are upper bounds, corrected on the way.
///
///   level   slot width   takes distances below   with 1 ms ticks   with 10 µs ticks
///     0       1 tick           2^9 ticks             512 ms            5.1 ms
///     1       2^8              2^17                  131 s             1.3 s
///     2       2^16             2^25                  9.3 h             5.6 min
///     3       2^24             2^33                  99 days           24 h
///     n       2^8n             2^(8n+9)
///
/// A timer is therefore filed at least two slots ahead, and the level below has room for a whole
/// slot during the slot before it. That time is the slot's *window*, in which it is drained bit by
/// bit, one level down. Invariant: at every upper level, the slot of the tick reached is empty.
///
/// Order: distances only shrink, so of two timers for one tick the older is on the same level or a
/// higher one. Filing appends. Draining takes the newest first and prepends.
class Slots {
 public:
  /// The least that one turn of draining moves, so that a host is not woken for single nodes.
  static constexpr std::size_t batch = 256;

  /// Few enough to be still in the first cache when they are filed.
  static constexpr std::size_t inbox_batch = 128;

  Slots(Duration resolution, TimePoint start) noexcept : timeline_{resolution, start} {
    inbox_.reset();
    never_.reset();
  }

  [[nodiscard]] const Timeline& timeline() const noexcept { return timeline_; }
  [[nodiscard]] std::uint64_t cascaded() const noexcept { return cascaded_; }
  [[nodiscard]] std::size_t bytes() const noexcept {
    return level_count_ == 0 ? 0 : sizeof(BottomLevel) + (level_count_ - 1) * sizeof(UpperLevel);
  }

  /// Whether the deadline is ahead of the tick reached, within the levels allocated, and near
  /// enough to place without a division.
  [[nodiscard]] TICKWHEEL_INLINE bool in_reach(TimePoint deadline) const noexcept {
    return Timeline::offset(timeline_.time(), deadline) < reach_;
  }

  /// As `in_reach`, but always false while the shortcut is closed. The engine closes it when it has
  /// more to do for each timer, and so asks both questions with one comparison.
  [[nodiscard]] TICKWHEEL_INLINE bool on_shortcut(TimePoint deadline) const noexcept {
    return Timeline::offset(timeline_.time(), deadline) < shortcut_reach_;
  }
  [[nodiscard]] bool shortcut_open() const noexcept { return shortcut_mask_ != 0; }
  void open_shortcut(bool open) noexcept {
    shortcut_mask_ = open ? UINT64_MAX : 0;
    shortcut_reach_ = reach_ & shortcut_mask_;
  }

  /// Allocates the levels that filing this deadline needs. Throws `std::bad_alloc`.
  TICKWHEEL_NOINLINE void make_room(TimePoint deadline) {
    const Tick tick = timeline_.tick_for(deadline);
    grow_to(tick == no_tick ? 0 : level_for(tick));
  }

  /// Allocates every level that any deadline could need.
  void make_room_for_all() {
    const Tick last = timeline_.last_tick_by(TimePoint::max());
    grow_to(level_for(last));
  }

  /// Takes a node whose deadline is `in_reach`, and puts off filing it until `sort_inbox`. That
  /// leaves fewer instructions waiting behind the caller's cache misses, and a timer cancelled soon
  /// is never filed at all. The inbox must be sorted before any other node is filed, before the
  /// wheel moves or is asked when to wake, and after at most `inbox_batch` nodes of each face.
  TICKWHEEL_INLINE void add_to_inbox(Node& node) noexcept { inbox_.push_back(node); }

  TICKWHEEL_INLINE void sort_inbox() noexcept {
    if (!inbox_.empty()) {
      file_inbox();
    }
  }

  /// The list to append to for this deadline, counted as one node longer. Pre: `in_reach`.
  TICKWHEEL_INLINE List& occupy_for(TimePoint deadline) noexcept {
    const std::uint64_t offset = Timeline::offset(timeline_.time(), deadline);
    return occupy_ahead(timeline_.divider().divide_small(offset));
  }

  /// Pre: the node is in no list, and `make_room` has been called at least once.
  TICKWHEEL_INLINE void file(Node& node) noexcept {
    if (const TimePoint deadline = node.deadline; in_reach(deadline)) [[likely]] {
      occupy_for(deadline).push_back(node);
    } else {
      file_out_of_reach(node);
    }
  }

  /// The nodes filed under the tick reached. Pre: `make_room` has been called at least once.
  [[nodiscard]] List& due() const noexcept { return bottom_->list_at(timeline_.tick()); }

  /// Whether `seek` has anything to do before the wheel is done with `target`. Pre: as for `due`.
  [[nodiscard]] bool behind(Tick target) const noexcept {
    return timeline_.tick() != target || !due().empty();
  }

  /// Enters `target` if there is nothing at all to do on the way, as in most advances.
  TICKWHEEL_INLINE bool skip_to(Tick target) noexcept {
    if (target >= first_window_ ||
        (bottom_ != nullptr && bottom_->occupied.next(timeline_.tick(), target) <= target)) {
      return false;
    }
    enter(target);
    return true;
  }

  /// Moves towards `target`. True: it stopped because the front of `due()` is to run. It also
  /// stops when it has moved as many nodes as `allowance` allows, which it lowers. Pre: as for
  /// `due`.
  bool seek(Tick target, std::size_t& allowance) noexcept {
    for (;;) {
      for (List& list = due(); !list.empty(); --allowance, ++cascaded_) {
        if (as_node(*list.next).deadline <= timeline_.time()) {
          return true;
        }
        if (allowance == 0) {
          return false;
        }
        file(as_node(list.pop_front()));
      }
      if (timeline_.tick() == target) {
        bottom_->occupied.clear(ring_index(target));
        return false;
      }
      if (!step(target, allowance)) {
        return false;
      }
    }
  }

  /// Drains this turn's share of each slot whose window is open. `since` is the tick of the last
  /// turn, and `timers` the number scheduled.
  TICKWHEEL_INLINE void drain_ahead(Tick since, std::size_t timers,
                                    std::size_t allowance) noexcept {
    if (timeline_.tick() >= first_window_ && timeline_.tick() != since) {
      drain_shares(since, timers, allowance);
    }
  }

  /// The next tick with a timer to run or a turn of draining to take; or `no_tick`. It closes the
  /// empty slots that it passes. Pre: `due()` is empty.
  Tick next_wakeup(std::size_t timers) noexcept {
    Tick wakeup = next_bottom_tick();
    for (std::size_t level = 1; level < level_count_; ++level) {
      UpperLevel& ring = upper(level);
      while (window_of(ring) < wakeup && ring.first_slot_empty()) {
        ring.close_first_slot();
        survey();
      }
      if (window_of(ring) < wakeup) {
        wakeup = std::min(wakeup, wakeup_for_first_slot(ring, timers));
      }
    }
    return wakeup;
  }

  /// The tick by which a timer just filed with this deadline needs an advance; or `no_tick`.
  [[nodiscard]] Tick wakeup_for(TimePoint deadline, std::size_t timers) const noexcept {
    const Tick tick = timeline_.tick_for(deadline);
    if (tick == no_tick || level_for(tick) == 0) {
      return tick;
    }
    const UpperLevel& ring = upper(level_for(tick));
    return load(ring, tick, timers) > batch ? ring.slot_start(tick) - ring.slot_width() : tick;
  }

  /// Empties every list, passing each node to `take`.
  template <class Take>
  void take_all(Take take) noexcept {
    inbox_.take_all(take);
    never_.take_all(take);
    if (bottom_ == nullptr) {
      return;
    }
    for (Tick slot = 0; (slot = bottom_->occupied.next(slot)) != no_tick;) {
      bottom_->list_at(slot).take_all(take);
      bottom_->occupied.clear(ring_index(slot));
    }
    for (std::size_t level = 1; level < level_count_; ++level) {
      for (UpperLevel& ring = upper(level); ring.first_start != no_tick; ring.close_first_slot()) {
        take_newest(ring.first_slot(), SIZE_MAX, take);
      }
    }
    survey();
  }

 private:
  friend struct Inspector;

  /// The most nodes that `next_wakeup` reads to find a slot's exact first tick.
  static constexpr std::size_t peek_limit = 8;

  /// The most nodes warmed at a time: more would push each other out of the cache.
  static constexpr std::size_t warm_limit = 4096;

  /// The greatest distance that the first `levels` levels take.
  static Tick max_distance(std::size_t levels) noexcept {
    return levels == max_levels ? no_tick : (Tick{2} << (levels * level_bits)) - 1;
  }

  [[nodiscard]] std::size_t level_for(Tick tick) const noexcept {
    const Tick distance = tick - timeline_.tick();
    return (static_cast<std::size_t>(std::bit_width(distance | 2)) - 2) / level_bits;
  }

  [[nodiscard]] UpperLevel& upper(std::size_t level) const noexcept { return *upper_[level - 1]; }

  /// The first tick of the first slot's window. A slot that is open lies ahead, so it has one.
  static Tick window_of(const UpperLevel& ring) noexcept {
    return ring.first_start == no_tick ? no_tick : ring.first_start - ring.slot_width();
  }

  /// At least the number of timers in the slot that holds `tick`.
  static std::size_t load(const UpperLevel& ring, Tick tick, std::size_t timers) noexcept {
    return static_cast<std::size_t>(
        std::min<std::uint64_t>(ring.count(ring.slot_of(tick)), timers));
  }

  /// With `std::nothrow`, it stops short when memory runs out.
  template <class... Nothrow>
  void grow_to(std::size_t level, const Nothrow&... nothrow) {
    if (bottom_ == nullptr) {
      bottom_ = std::make_unique<BottomLevel>();
      count_level();
    }
    while (level_count_ <= level) {
      upper_[level_count_ - 1].reset(new (nothrow...) UpperLevel{level_count_});
      if (upper_[level_count_ - 1] == nullptr) {
        return;
      }
      count_level();
    }
  }

  void count_level() noexcept {
    full_reach_ = std::min(timeline_.length_of(max_distance(++level_count_)),
                           timeline_.divider().small_limit());
    enter(timeline_.tick());
  }

  void enter(Tick tick) noexcept {
    timeline_.enter(tick);
    reach_ = timeline_.offset_limit(timeline_.time(), full_reach_);
    shortcut_reach_ = reach_ & shortcut_mask_;
  }

  /// Neighbours for one tick, as timeouts of one duration are, move together.
  TICKWHEEL_NOINLINE void file_inbox() noexcept {
    const Timeline timeline = timeline_;  // a copy stays in registers across the stores below
    const std::uint64_t resolution = timeline.divider().divisor();
    for (Link* next = inbox_.next; next != &inbox_;) {
      Node& first = as_node(*std::exchange(next, next->next));
      if (!in_reach(first.deadline)) [[unlikely]] {
        file_out_of_reach(first);  // postponed since it came
        continue;
      }
      const Tick ticks_between =
          timeline.divider().divide_small(Timeline::offset(timeline.time(), first.deadline));
      const TimePoint base = after(timeline.time(), ticks_between * resolution);
      Link* last = &first;
      std::uint64_t count = 1;
      while (next != &inbox_ && Timeline::offset(base, as_node(*next).deadline) < resolution) {
        last = std::exchange(next, next->next);
        ++count;
      }
      occupy_ahead(ticks_between, count).append(first, *last);
    }
    inbox_.reset();
  }

  /// The first two levels get branches of their own: these predict well, and make the shift a
  /// constant.
  TICKWHEEL_INLINE List& occupy_ahead(Tick ticks_between, std::uint64_t count = 1) noexcept {
    const Tick tick = timeline_.next_tick() + ticks_between;
    if (ticks_between < max_distance(1)) {
      return bottom_->occupy(tick);
    }
    if (ticks_between < max_distance(2)) [[likely]] {
      return occupy(upper(1), ring_index(tick >> level_bits), tick, count);
    }
    return occupy_high(tick, count);
  }

  TICKWHEEL_NOINLINE List& occupy_high(Tick tick, std::uint64_t count) noexcept {
    UpperLevel& ring = upper(level_for(tick));
    return occupy(ring, ring.slot_of(tick), tick, count);
  }

  /// For a deadline that is overdue, very far, or postponed past the levels allocated.
  TICKWHEEL_NOINLINE void file_out_of_reach(Node& node) noexcept {
    const Tick tick = timeline_.tick_for(node.deadline);
    if (tick == no_tick) {
      never_.push_back(node);
      return;
    }
    grow_to(level_for(tick), std::nothrow);
    // Without memory for its level, it waits as far ahead as there is room, like a postponed timer.
    occupy_ahead(std::min(tick - timeline_.tick(), max_distance(level_count_)) - 1).push_back(node);
  }

  /// The lane for `tick`, counted as `count` nodes longer.
  TICKWHEEL_INLINE List& occupy(UpperLevel& ring, std::size_t slot, Tick tick,
                                std::uint64_t count) noexcept {
    if ((ring.last_filed[slot] += count) < count) [[unlikely]] {
      return open_slot(ring, tick);
    }
    return ring.slots[slot][tick % lane_count];
  }

  TICKWHEEL_NOINLINE List& open_slot(UpperLevel& ring, Tick tick) noexcept {
    ring.open_slot(tick);
    note_first_slot(ring);
    return ring.slots[ring.slot_of(tick)][tick % lane_count];
  }

  void note_first_slot(const UpperLevel& ring) noexcept {
    first_start_ = std::min(first_start_, ring.first_start);
    first_window_ = std::min(first_window_, window_of(ring));
  }

  void survey() noexcept {
    first_start_ = first_window_ = no_tick;
    for (std::size_t level = 1; level < level_count_; ++level) {
      note_first_slot(upper(level));
    }
  }

  /// Enters the next tick that may have timers, or first finishes draining a slot that begins by
  /// then. False: the allowance ran out. Pre: `due()` is empty, and `target` is ahead.
  bool step(Tick target, std::size_t& allowance) noexcept {
    bottom_->occupied.clear(ring_index(timeline_.tick()));
    const Tick next = std::min(target, bottom_->occupied.next(timeline_.next_tick(), target));
    if (next < first_start_) [[likely]] {
      enter(next);
      if (next >= warm_from_) [[unlikely]] {
        warm(allowance);
      }
      return true;
    }
    enter(first_start_ - 1);
    std::size_t level = 1;
    while (upper(level).first_start != first_start_) {
      ++level;
    }
    return drain(level, allowance);
  }

  TICKWHEEL_NOINLINE void warm(std::size_t allowance) noexcept {
    const Tick tick = timeline_.tick();
    if (tick >= warm_until_) {
      warm_from_ = no_tick;
      return;
    }
    bottom_->warm(tick, std::min(allowance, warm_limit));
    warm_from_ = tick + lane_count;
  }

  TICKWHEEL_NOINLINE void drain_shares(Tick since, std::size_t timers,
                                       std::size_t allowance) noexcept {
    for (std::size_t level = level_count_ - 1; level > 0; --level) {
      const UpperLevel& ring = upper(level);
      if (timeline_.tick() < window_of(ring)) {
        continue;
      }
      // The share of the nodes left is the share of the window's rest that has just gone by.
      const Tick from = std::max(since + 1, window_of(ring));
      const double share = static_cast<double>(timeline_.tick() + 1 - from) /
                           static_cast<double>(ring.first_start - from);
      const auto left = static_cast<double>(load(ring, ring.first_start, timers));
      std::size_t quota =
          std::min(allowance, std::max(batch, static_cast<std::size_t>(left * share) + 1));
      allowance -= quota;
      drain(level, quota);
      allowance += quota;
    }
  }

  /// Moves up to `allowance` nodes out of the level's first slot, and lowers `allowance`. True: the
  /// slot is empty and closed. Pre: its window is open.
  TICKWHEEL_NOINLINE bool drain(std::size_t level, std::size_t& allowance) noexcept {
    UpperLevel& ring = upper(level);
    const Tick start = ring.first_start;
    std::size_t moved = 0;
    if (level == 1) {
      BottomLevel& below = *bottom_;
      moved = drain_into(ring, allowance, [&](Tick tick) -> List& { return below.occupy(tick); });
      if (moved >= batch) {
        warm_from_ = std::min(warm_from_, start);
        warm_until_ = start + ring.slot_width();
      }
    } else {
      UpperLevel& below = upper(level - 1);
      moved = drain_into(ring, allowance, [&](Tick tick) -> List& {
        return occupy(below, below.slot_of(tick), tick, 1);
      });
    }
    allowance -= moved;
    cascaded_ += moved;
    if (!ring.first_slot_empty()) {
      ring.last_filed[ring.slot_of(start)] -= moved;
      return false;
    }
    ring.close_first_slot();
    survey();
    return true;
  }

  template <class ListBelow>
  TICKWHEEL_INLINE std::size_t drain_into(UpperLevel& ring, std::size_t most,
                                          ListBelow list_below) noexcept {
    const Timeline timeline = timeline_;  // a copy stays in registers across the stores below
    const Tick start = ring.first_start;
    const TimePoint base = timeline.time_of(start - 1);
    const std::uint64_t limit = timeline.offset_limit(base, timeline.length_of(ring.slot_width()));
    return take_newest(ring.first_slot(), most, [&](Node& node) {
      if (const std::uint64_t offset = Timeline::offset(base, node.deadline); offset < limit) {
        list_below(start + timeline.divider().divide(offset)).push_front(node);
      } else {
        file(node);  // postponed, so it goes to another slot
      }
    });
  }

  Tick next_bottom_tick() noexcept {
    for (;;) {
      bottom_->occupied.clear(ring_index(timeline_.tick()));
      const Tick tick = bottom_->occupied.next(timeline_.tick());
      if (tick == no_tick || !bottom_->list_at(tick).empty()) {
        return tick;
      }
      bottom_->occupied.clear(ring_index(tick));
    }
  }

  /// Pre: the slot is not empty.
  [[nodiscard]] Tick wakeup_for_first_slot(UpperLevel& ring, std::size_t timers) const noexcept {
    const Tick start = ring.first_start;
    const Tick now = timeline_.tick();
    if (const std::size_t left = load(ring, start, timers); left > batch) {
      if (now < window_of(ring)) {
        return window_of(ring);
      }
      const Tick turns = (left + batch - 1) / batch;
      return now + std::max<Tick>(1, (start - now) / turns);
    }
    // This slot is the window of the next.
    if (load(ring, start + ring.slot_width(), timers) > batch) {
      return start;
    }
    // Postponed nodes say nothing of the timers in later slots, so look no further than this one.
    Tick first = start + (ring.slot_width() - 1);
    std::size_t seen = 0;
    for (const List& lane : ring.first_slot()) {
      for (const Link* link = lane.next; link != &lane; link = link->next) {
        if (++seen > peek_limit) {
          return start;
        }
        first = std::min(first, timeline_.tick_for(as_node(*link).deadline));
      }
    }
    return std::min(first, timeline_.last_tick_by(TimePoint::max()));
  }

  Timeline timeline_;
  /// Offsets below this are `in_reach`: `full_reach_`, or less where time ends sooner.
  std::uint64_t reach_ = 0;
  std::uint64_t shortcut_reach_ = 0;
  std::uint64_t shortcut_mask_ = UINT64_MAX;
  std::unique_ptr<BottomLevel> bottom_;
  std::array<std::unique_ptr<UpperLevel>, max_levels - 1> upper_;
  /// The earliest slot start and window start over all upper levels.
  Tick first_start_ = no_tick;
  Tick first_window_ = no_tick;
  /// These ticks got a crowd from level 1, which may have left the cache again before it runs.
  Tick warm_from_ = no_tick;
  Tick warm_until_ = 0;
  std::uint64_t full_reach_ = 0;
  std::size_t level_count_ = 0;
  std::uint64_t cascaded_ = 0;
  List inbox_;
  /// Timers whose tick would lie past the end of time.
  List never_;
};

}  // namespace tickwheel::detail
