#include <tickwheel/calendar/cron_timer.hpp>

#include <tickwheel/core/detail/advance.hpp>
#include <tickwheel/core/detail/wheel_access.hpp>

#include <stdexcept>

namespace tickwheel {
namespace {

/// Bounds a turn of catching up where the wheel's clock cannot, as in manual time.
constexpr int most_runs_in_a_turn = 1000;

/// After a step back of up to this, a schedule waits for the clock to get back to where it was. A
/// longer one mends a clock that was plainly wrong, and waiting might take years.
constexpr std::chrono::hours longest_step_to_wait_out{3};

std::chrono::sys_seconds whole_second(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time);
}

WallTime earlier_by(WallTime time, Duration length) {
  return WallTime{detail::saturating_difference(time.time_since_epoch(), length)};
}

}  // namespace

CronTimer::CronTimer(Wheel& wheel, const Cron& cron, const CronOptions& options, Handler handler)
    : wheel_{wheel},
      cron_{cron},
      options_{options},
      timer_{wheel, Callback{[this] { run_due(); }}, Callback{[this] { follow_step_back(); }}},
      handler_{std::move(handler)} {
  if (options.catch_up < CatchUp::once || options.catch_up > CatchUp::all) {
    throw std::invalid_argument{"tickwheel: catch_up is not one of CatchUp"};
  }
  if (options.grace.duration() < Duration::zero()) {
    throw std::invalid_argument{"tickwheel: the grace is negative"};
  }
  start();
}

void CronTimer::start() {
  const Time now = whole_second(wall_time(wheel_));
  const std::optional<Time> first = next_to_run(now);
  if (!first) {
    throw std::invalid_argument{"tickwheel: '" + cron_.expression() + "' never matches again in " +
                                cron_.zone() + ": the clocks skip all its times"};
  }
  wait_for(first);
  reached_ = now;
}

std::optional<CronTimer::Time> CronTimer::next_to_run(Time after) const {
  for (;;) {
    const std::optional<Time> next = cron_.next(after);
    const std::optional<Time> ran_until = next ? history_.covered_until(*next) : std::nullopt;
    if (!ran_until) {
      return next;
    }
    after = *ran_until;
  }
}

void CronTimer::wait_for(std::optional<Time> occurrence) {
  if (occurrence) {
    timer_.start_at(*occurrence);
    due_ = *occurrence;
  } else {
    timer_.cancel();
  }
}

void CronTimer::follow_step_back() {
  const Time now = whole_second(wall_time(wheel_));
  if (now < reached_ - longest_step_to_wait_out) {
    wait_for(next_to_run(now));
    reached_ = now;
  }
}

void CronTimer::run_due() {
  const detail::Lifetime::Watch watch{lifetime_};
  const detail::Advance advance{detail::WheelAccess::engine(wheel_)};
  int runs = 0;
  do {
    const WallTime now = wall_time(wheel_);
    if (whole_second(now) < due_) {
      wait_for(due_);
      return;
    }
    run_one(now);
    // Whatever is still due when the turn ends is scheduled already, and so runs at the next tick.
  } while (watch.alive() && scheduled() && options_.catch_up == CatchUp::all &&
           ++runs < most_runs_in_a_turn && !advance.catch_up_must_yield());
}

void CronTimer::run_one(WallTime now) {
  // An occurrence can have been missed only once its tick has surely come.
  const WallTime tick_ago = earlier_by(now, wheel_.resolution());
  const Time occurrence = options_.catch_up == CatchUp::all
                              ? due_
                              : detail::latest_occurrence(cron_, due_, whole_second(tick_ago));
  const bool too_late =
      options_.catch_up == CatchUp::none &&
      detail::to_wall_time(occurrence) < earlier_by(tick_ago, options_.grace.duration());
  wait_for(next_to_run(occurrence));
  reached_ = occurrence;
  if (!too_late && !history_.covered_until(occurrence)) {
    history_.add(cron_, occurrence);
    handler_(occurrence);
  }
}

}  // namespace tickwheel
