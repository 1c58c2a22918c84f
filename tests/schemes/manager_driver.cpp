#include "schemes/manager_driver.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <unordered_set>
#include <utility>
#include <vector>

#include "model/byte_source.hpp"
#include "model/choices.hpp"
#include "model/reference_model.hpp"

namespace tickwheel::test {
namespace {

using Key = ReferenceModel::Key;
using Repeat = ReferenceModel::Repeat;

// These keep every run short, whatever the bytes say.
constexpr Key most_keys = 1200;
constexpr unsigned most_runs = 12;
constexpr int deepest_nesting = 3;

struct Thrown {};

TimePoint read_clock(void* reading) { return *static_cast<const TimePoint*>(reading); }

std::uint64_t distance(TimePoint from, TimePoint to) {
  return static_cast<std::uint64_t>(to.time_since_epoch().count()) -
         static_cast<std::uint64_t>(from.time_since_epoch().count());
}

/// The model is exact, so it is told the tick to which `linux` must round each run. That depends on
/// the tick reached, which only manual time shows: `linux` is not driven with a clock here.
class Driver {
 public:
  Driver(const SchemeInfo& scheme, std::span<const std::uint8_t> decisions)
      : scheme_{scheme},
        bytes_{decisions},
        choices_{bytes_},
        grid_{choices_.scenario().resolution},
        rounds_{scheme.name == "linux"},
        manual_{rounds_ || !choices_.scenario().clock_start},
        clock_{choices_.scenario().clock_start.value_or(TimePoint{})},
        model_{grid_.resolution, manual_ ? nullptr : &clock_},
        options_{draw_options()},
        manager_{make_timer_manager(scheme.name, options_)} {}

  ManagerOutcome drive() {
    const bool run_out = !bytes_.one_in(4);
    while (!bytes_.exhausted() && mismatch_.empty()) {
      step();
      compare_at_rest();
    }
    if (run_out && mismatch_.empty()) {
      advance_to(never, unlimited);  // a timer that was lost shows only when it is due
    }
    tearing_down_ = true;
    manager_.reset();
    require(captures_ == 0, "captures outlived the manager");
    return {mismatch_, model_.totals().run};
  }

 private:
  struct Record {
    TimerId id{};
    TimePoint deadline{};
    std::optional<Repeat> repeat{};
    unsigned runs = 0;
    bool lively = true;  // false for a crowd, which would use up the bytes
  };

  /// A callable that reports its calls and its destruction.
  class Capture {
   public:
    Capture(Driver& driver, Key key) : driver_{&driver}, key_{key} { ++driver.captures_; }
    Capture(Capture&& other) noexcept
        : driver_{std::exchange(other.driver_, nullptr)}, key_{other.key_} {}
    ~Capture() {
      if (driver_ != nullptr) {
        driver_->on_release(key_);
      }
    }
    void operator()() const { driver_->on_run(key_); }

   private:
    Driver* driver_;
    Key key_;
  };

  // Small rings, so that timers wrap, cascade and overflow all the time.
  ManagerOptions draw_options() {
    ManagerOptions options{.resolution = grid_.resolution,
                           .clock = manual_ ? manual_time : Clock{read_clock, &clock_}};
    options.max_timers = choices_.scenario().max_timers.value_or(options.max_timers);
    options.span = choices_.ticks(bytes_.pick(std::array{20U, 61U, 64U, 700U, 5000U})) +
                   Duration{bytes_.below(grid_.resolution.count())};
    options.slots = bytes_.pick(std::array<std::size_t, 5>{1, 2, 7, 16, 64});
    std::vector<Geometry::Level> levels;
    Duration interval = grid_.resolution;
    for (int left = bytes_.below(5); left > 0; --left) {
      const int slots = bytes_.pick(std::array{2, 3, 4, 10, 64, 70});
      levels.push_back({static_cast<std::size_t>(slots), interval});
      interval *= left > 1 ? slots : 1;
    }
    if (!levels.empty()) {
      options.geometry = Geometry{levels};
    }
    return options;
  }

  void require(bool holds, std::string_view objection) {
    if (!holds && mismatch_.empty()) {
      mismatch_ = objection;
    }
  }
  void accept(ReferenceModel::Objection objection) { require(objection.empty(), objection); }

  Key keys() const { return static_cast<Key>(records_.size()); }

  void step() {
    const int choice = bytes_.below(64);
    const std::size_t budget = choices_.budget();
    if (choice < 42) {
      act(std::nullopt);
    } else if (choice < 46) {
      advance_to(choices_.near_boundary(model_.now()), budget);
    } else if (choice < 52) {
      advance_to(shifted(model_.now(), choices_.span()), budget);
    } else if (choice < 54) {
      advance(model_.now(), budget, [&] { return manager_->advance(budget); });
    } else if (choice < 56 && manual_) {
      const Duration span = bytes_.one_in(8) ? -choices_.span() : choices_.span();
      advance(shifted(model_.target(), span), budget,
              [&] { return manager_->advance_by(span, budget); });
    } else if (choice < 63) {
      follow_wakeup(budget);
    } else {
      add_crowd();
    }
  }

  // What may happen anywhere. `self` is the timer whose callback or destructor is running.
  void act(std::optional<Key> self) {
    const int choice = bytes_.below(16);
    if (choice < 8 || keys() == 0) {
      schedule();
    } else if (choice < 15) {
      const Key key = self && bytes_.one_in(2) ? *self : some_key();
      choice < 12 ? reschedule(key) : cancel(key);
      compare_timer(key);
    } else {
      const Duration span = choices_.span();
      clock_ = shifted(clock_, bytes_.one_in(3) ? -span : span);
    }
    compare_size_and_time();
  }

  Key some_key() {
    if (bytes_.one_in(3)) {
      return bytes_.below(keys());  // most likely stale
    }
    const TimePoint from =
        bytes_.one_in(2) ? TimePoint::min() : shifted(model_.now(), choices_.span());
    return model_.first_from(from).value_or(keys() - 1);
  }

  // Timers that reach one tick from different distances are what puts their order at risk.
  TimePoint some_deadline() {
    if (keys() > 0 && bytes_.one_in(2)) {
      return choices_.near(model_.deadline(some_key()).value_or(model_.now()));
    }
    return choices_.deadline(model_.now());
  }

  void schedule() {
    const int choice = bytes_.below(8);
    if (choice == 1) {
      const Repeat repeat{choices_.period(), choices_.missed()};
      const Duration first = bytes_.one_in(2) ? choices_.delay() : repeat.period;
      add({.deadline = shifted(model_.now(), first), .repeat = repeat}, [&](Callback callback) {
        return manager_->schedule_every(repeat.period, std::move(callback), {repeat.missed, first});
      });
    } else if (choice < 4) {
      const Duration delay = choices_.delay();
      add({.deadline = shifted(model_.now(), delay)},
          [&](Callback callback) { return manager_->schedule_after(delay, std::move(callback)); });
    } else {
      add_at({.deadline = some_deadline()});
    }
  }

  void add_at(const Record& record) {
    add(record, [&](Callback callback) {
      return manager_->schedule_at(record.deadline, std::move(callback));
    });
  }

  // Enough for a deep heap, tall lanes, rebuilds of lazy-heap and a second pool segment.
  void add_crowd() {
    const TimePoint start = some_deadline();
    const std::uint64_t spread = bytes_.pick(std::array{1U, 17U, 600U, 65'536U});
    std::minstd_rand random{static_cast<std::uint32_t>(bytes_.bits(16))};
    const Key first = keys();
    for (int left = bytes_.pick(std::array{10, 30, 100, 300}); left > 0; --left) {
      add_at({.deadline = shifted(start, choices_.ticks(random() % spread)), .lively = false});
    }
    const unsigned cancelled_in_four = bytes_.below(4U);
    for (Key key = first; key < keys(); ++key) {
      if (random() % 4 < cancelled_in_four) {
        cancel(key);
      }
    }
  }

  bool beyond_span(TimePoint deadline, const std::optional<Repeat>& repeat) const {
    const Duration span = options_.span.value();
    const bool too_far =
        deadline > model_.now() && std::cmp_greater(distance(model_.now(), deadline), span.count());
    return scheme_.name == "basic-wheel" && (too_far || (repeat && repeat->period > span));
  }

  template <class Call>
  void add(const Record& record, Call call) {
    if (keys() == most_keys) {
      return;
    }
    const Key key = keys();
    records_.push_back(record);
    const bool too_far = beyond_span(record.deadline, record.repeat);
    const bool full = model_.size() == options_.max_timers;
    records_[key].lively &= !too_far && !full;
    try {
      const TimerId id = call(Capture{*this, key});
      records_[key].id = id;
      require(!too_far && !full, "a timer was taken that had to be refused");
      require(id != TimerId{} && issued_.insert(id).second, "an id was issued twice, or is null");
      tell_model(key);
    } catch (const std::out_of_range&) {
      require(too_far, "a timer was refused within the span");
    } catch (const std::length_error&) {
      require(full, "a timer was refused below max_timers");
    }
  }

  void tell_model(Key key) {
    const Record& record = records_[key];
    if (rounds_) {
      model_.start(key, {.deadline = linux_tick(record.deadline)});
      model_.reschedule(key, linux_tick(record.deadline));  // which gives up its rank
    } else {
      model_.start(key, {.deadline = record.deadline, .repeat = record.repeat});
    }
  }

  TimePoint linux_tick(TimePoint deadline) const {
    const TimePoint reached = grid_.at_or_before(model_.now());
    const TimePoint tick = std::max(grid_.at_or_after(deadline), grid_.after(reached));
    const auto delay = static_cast<std::uint64_t>((tick - reached) / grid_.resolution);
    return tick == never ? never
                         : TickGrid{choices_.ticks(linux_granularity(delay))}.at_or_after(tick);
  }

  void reschedule(Key key) {
    const std::optional<Duration> delay =
        bytes_.one_in(2) ? std::optional{choices_.delay()} : std::nullopt;
    const TimePoint deadline = delay ? shifted(model_.now(), *delay) : some_deadline();
    const bool scheduled = model_.scheduled(key);
    const bool too_far = scheduled && beyond_span(deadline, std::nullopt);
    try {
      const bool moved = delay ? manager_->reschedule_after(records_[key].id, *delay)
                               : manager_->reschedule_at(records_[key].id, deadline);
      require(moved == scheduled && !too_far, "reschedule gave the wrong answer");
      if (scheduled) {
        records_[key].deadline = deadline;
        tell_model(key);
      }
    } catch (const std::out_of_range&) {
      require(too_far, "a reschedule was refused within the span");
    }
  }

  void cancel(Key key) {
    const bool expected = model_.cancel(key);
    require(manager_->cancel(records_[key].id) == expected, "cancel gave the wrong answer");
  }

  void on_run(Key key) {
    accept(model_.run(key));
    if (!mismatch_.empty()) {
      throw Thrown{};  // the only way out of an advance that may never end
    }
    if (const std::optional<Repeat> repeat = records_[key].repeat; repeat && rounds_) {
      records_[key].deadline = shifted(records_[key].deadline, repeat->period);
      tell_model(key);
    }
    running_ = key;
    compare_size_and_time();
    compare_timer(key);
    react(key);
    if (++records_[key].runs >= most_runs) {
      cancel(key);  // or a periodic timer would fill a long jump
    }
    running_.reset();
    if (records_[key].lively && bytes_.one_in(16)) {
      throw Thrown{};
    }
  }

  void on_release(Key key) {
    --captures_;
    if (!tearing_down_) {
      require(running_ != key && !model_.scheduled(key), "a callable in use was destroyed");
      if (records_[key].lively && bytes_.one_in(4)) {
        react(key);
      }
    }
  }

  void react(Key self) {
    if (!records_[self].lively || nesting_ == deepest_nesting || !mismatch_.empty()) {
      return;
    }
    ++nesting_;
    for (int left = bytes_.pick(std::array{0, 0, 0, 0, 1, 1, 2, 4}); left > 0; --left) {
      act(self);
    }
    if (bytes_.one_in(8)) {
      compare_traversal();
    }
    --nesting_;
  }

  // Going to a far timer would often end time itself, after which little can be tested.
  void follow_wakeup(std::size_t budget) {
    const Duration reach = choices_.ticks(std::uint64_t{1} << choices_.scenario().reach);
    const TimePoint wakeup = manager_->next_wakeup().value_or(never);
    if (wakeup < shifted(model_.now(), reach)) {
      advance_to(wakeup, budget);
    }
  }

  void advance_to(TimePoint time, std::size_t budget) {
    clock_ = bytes_.one_in(8) ? clock_ : time;
    advance(time, budget, [&] { return manager_->advance_to(time, budget); });
  }

  template <class Call>
  void advance(TimePoint time, std::size_t budget, Call call) {
    const std::uint64_t run_before = model_.totals().run;
    model_.begin_advance(time);
    std::optional<std::size_t> reported;
    try {
      reported = call();
    } catch (const Thrown&) {
      reported.reset();
    }
    const std::uint64_t ran = model_.totals().run - run_before;
    require(reported.value_or(ran) == ran && ran <= budget, "the advance miscounted its callbacks");

    // With work left, next_wakeup() is the tick reached.
    const TimePoint wakeup = manager_->next_wakeup().value_or(never);
    const bool work_left = wakeup <= model_.target_tick();
    const bool may_stop_early = budget != unlimited || !reported;
    require(may_stop_early || !work_left, "a complete advance asks to be woken in the past");
    accept(model_.end_advance(std::min(wakeup, model_.target_tick()), may_stop_early));
    if (manual_ && work_left) {
      model_.stop_at_tick();
    }
  }

  std::optional<TimePoint> expected_deadline(Key key) const {
    return rounds_ && model_.scheduled(key) ? records_[key].deadline : model_.deadline(key);
  }

  void compare_timer(Key key) {
    require(manager_->deadline(records_[key].id) == expected_deadline(key), "a deadline differs");
  }

  void compare_size_and_time() {
    require(manager_->now() == model_.now(), "now() differs");
    require(manager_->size() == model_.size(), "size() differs");
  }

  void compare_traversal() {
    if (!scheme_.ordered) {
      return;
    }
    std::vector<std::optional<TimePoint>> expected;
    for (Key key = 0; key < keys(); ++key) {
      if (model_.scheduled(key)) {
        expected.push_back(model_.deadline(key));
      }
    }
    std::ranges::sort(expected);
    const std::size_t limit = bytes_.one_in(4) ? unlimited : bytes_.below(8U);
    expected.resize(std::min(limit, expected.size()));
    require(std::ranges::equal(manager_->in_deadline_order(limit), expected, {},
                               [&](TimerId id) { return manager_->deadline(id); }),
            "in_deadline_order() differs");
  }

  void compare_at_rest() {
    compare_size_and_time();
    require(captures_ == model_.size(), "captures outlived their timer");
    const std::optional<TimePoint> wakeup = manager_->next_wakeup();
    require(wakeup.has_value() == (model_.size() > 0), "next_wakeup() disagrees with empty()");
    require(wakeup.value_or(never) <= model_.first_tick(), "next_wakeup() is after the next run");
    if (bytes_.one_in(32)) {
      compare_traversal();
    }
  }

  const SchemeInfo& scheme_;
  ByteSource bytes_;
  Choices choices_;
  TickGrid grid_;
  bool rounds_;
  bool manual_;
  TimePoint clock_;
  ReferenceModel model_;
  ManagerOptions options_;
  std::vector<Record> records_;  // by key
  std::unordered_set<TimerId> issued_;
  std::optional<Key> running_;
  std::size_t captures_ = 0;
  int nesting_ = 0;
  bool tearing_down_ = false;
  std::string mismatch_;
  std::unique_ptr<TimerManager> manager_;
};

}  // namespace

std::uint64_t linux_granularity(std::uint64_t delay) {
  constexpr std::uint64_t coarsest = 16'777'216;
  std::uint64_t granularity = 1;
  while (delay > 63 * granularity && granularity < coarsest) {
    granularity *= 8;
  }
  return granularity;
}

ManagerOutcome drive_manager(const SchemeInfo& scheme, std::uint32_t seed) {
  std::mt19937 random{seed};
  std::vector<std::uint8_t> decisions(std::size_t{512} << seed % 4);
  for (std::uint8_t& byte : decisions) {
    byte = static_cast<std::uint8_t>(random());
  }
  return Driver{scheme, decisions}.drive();
}

}  // namespace tickwheel::test
