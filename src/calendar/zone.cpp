#include "calendar/zone.hpp"

#include <absl/time/civil_time.h>

namespace tickwheel::detail::calendar {
namespace {

std::chrono::sys_seconds from_abseil(absl::Time time) {
  return std::chrono::sys_seconds{std::chrono::seconds{absl::ToUnixSeconds(time)}};
}

absl::CivilSecond to_abseil(std::chrono::local_seconds time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date{day};
  const std::chrono::hh_mm_ss clock{time - day};
  return absl::CivilSecond{int{date.year()},      unsigned{date.month()},  unsigned{date.day()},
                           clock.hours().count(), clock.minutes().count(), clock.seconds().count()};
}

}  // namespace

std::chrono::seconds Zone::offset_at(std::chrono::sys_seconds time) const {
  return std::chrono::seconds{
      rules_.At(absl::FromUnixSeconds(time.time_since_epoch().count())).offset};
}

Instants Zone::instants_of(std::chrono::local_seconds time) const {
  if (source_ == Source::c_library) {
    return instants_from_offsets(time);
  }
  using Found = absl::TimeZone::TimeInfo;
  const Found found = rules_.At(to_abseil(time));
  return {.kind = found.kind == Found::UNIQUE    ? Instants::Kind::unique
                  : found.kind == Found::SKIPPED ? Instants::Kind::skipped
                                                 : Instants::Kind::repeated,
          .by_old_offset = from_abseil(found.pre),
          .change = from_abseil(found.trans),
          .by_new_offset = from_abseil(found.post)};
}

/// Only for a rule in TZ, whose two changes a year are far apart.
Instants Zone::instants_from_offsets(std::chrono::local_seconds time) const {
  constexpr std::chrono::hours beyond_any_offset{26};
  const std::chrono::sys_seconds as_utc{time.time_since_epoch()};
  std::chrono::sys_seconds before = as_utc - beyond_any_offset;
  std::chrono::sys_seconds change = as_utc + beyond_any_offset;
  const std::chrono::seconds old_offset = offset_at(before);
  const std::chrono::seconds new_offset = offset_at(change);
  while (old_offset != new_offset && change - before > std::chrono::seconds{1}) {
    const std::chrono::sys_seconds middle = before + (change - before) / 2;
    (offset_at(middle) == old_offset ? before : change) = middle;
  }
  const bool shown_before = as_utc - old_offset < change;
  const bool shown_after = as_utc - new_offset >= change;
  if (shown_before != shown_after) {
    const std::chrono::sys_seconds instant = as_utc - (shown_before ? old_offset : new_offset);
    return {Instants::Kind::unique, instant, instant, instant};
  }
  return {shown_before ? Instants::Kind::repeated : Instants::Kind::skipped, as_utc - old_offset,
          change, as_utc - new_offset};
}

}  // namespace tickwheel::detail::calendar
