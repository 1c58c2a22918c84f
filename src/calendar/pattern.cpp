#include "calendar/pattern.hpp"

#include <algorithm>
#include <bit>

namespace tickwheel::detail::calendar {
namespace {

namespace chrono = std::chrono;

constexpr unsigned sunday = 0;
constexpr unsigned saturday = 6;

struct MonthShape {
  [[nodiscard]] unsigned weekday_of(unsigned day) const { return (first_weekday + day - 1) % 7; }

  /// The nearest day from Monday to Friday that is in this month.
  [[nodiscard]] unsigned workday_near(unsigned day) const {
    switch (weekday_of(day)) {
      case saturday:
        return day == 1 ? day + 2 : day - 1;
      case sunday:
        return day == length ? day - 2 : day + 1;
      default:
        return day;
    }
  }

  unsigned length;
  unsigned first_weekday;
};

NumberSet matching_days(const DayRules& rules, MonthShape month) {
  NumberSet by_date = rules.last_workday ? only(month.workday_near(month.length)) : 0;
  NumberSet by_weekday = 0;
  for (unsigned day = 1; day <= month.length; ++day) {
    if (has(rules.days, day) || has(rules.days_before_last, month.length - day)) {
      by_date |= only(day);
    }
    if (has(rules.workdays_near, day)) {
      by_date |= only(month.workday_near(day));
    }
    const NumberSet weekdays = rules.weekdays | rules.nth_weekdays[(day - 1) / 7] |
                               (day + 7 > month.length ? rules.last_weekdays : 0);
    if (has(weekdays, month.weekday_of(day))) {
      by_weekday |= only(day);
    }
  }
  return rules.needs_both ? by_date & by_weekday : by_date | by_weekday;
}

unsigned least_of(NumberSet set) { return static_cast<unsigned>(std::countr_zero(set)); }

/// The least member that is at least `from`.
std::optional<unsigned> least_from(NumberSet set, unsigned from) {
  const NumberSet rest = set >> from;
  return rest == 0 ? std::nullopt : std::optional{from + least_of(rest)};
}

chrono::seconds time_of_day(unsigned hour, unsigned minute, unsigned second) {
  return chrono::hours{hour} + chrono::minutes{minute} + chrono::seconds{second};
}

/// The first time of day that matches, at or after `from`.
std::optional<chrono::seconds> first_time(const Pattern& pattern, chrono::seconds from) {
  const auto count = static_cast<unsigned>(from.count());
  const unsigned hour = count / 3600;
  const unsigned minute = count / 60 % 60;
  if (has(pattern.hours, hour)) {
    if (const auto second = least_from(pattern.seconds, count % 60);
        second && has(pattern.minutes, minute)) {
      return time_of_day(hour, minute, *second);
    }
    if (const auto later = least_from(pattern.minutes, minute + 1)) {
      return time_of_day(hour, *later, least_of(pattern.seconds));
    }
  }
  if (const auto later = least_from(pattern.hours, hour + 1)) {
    return time_of_day(*later, least_of(pattern.minutes), least_of(pattern.seconds));
  }
  return std::nullopt;
}

/// The first date that matches, at or after `from`. The rarest come every 40 years.
std::optional<chrono::local_days> first_date(const Pattern& pattern, chrono::local_days from) {
  const chrono::year_month_day date{from};
  unsigned from_day{date.day()};
  for (auto month = date.year() / date.month(); month.year() <= Pattern::last_year;
       month += chrono::months{1}, from_day = 1) {
    if (has(pattern.months, unsigned{month.month()})) {
      if (const auto day = least_from(pattern.days.days_in(month), from_day)) {
        return chrono::local_days{month / chrono::day{*day}};
      }
    }
  }
  return std::nullopt;
}

unsigned length_of(chrono::year_month month) { return unsigned{(month / chrono::last).day()}; }

}  // namespace

MonthTable::MonthTable(const DayRules& rules) noexcept {
  for (unsigned length = shortest; length <= longest; ++length) {
    for (unsigned weekday = sunday; weekday <= saturday; ++weekday) {
      days_[length - shortest][weekday] =
          static_cast<std::uint32_t>(matching_days(rules, {length, weekday}));
    }
  }
}

NumberSet MonthTable::days_in(chrono::year_month month) const noexcept {
  const chrono::weekday first{chrono::local_days{month / 1}};
  return days_[length_of(month) - shortest][first.c_encoding()];
}

bool MonthTable::ever_matches(chrono::month month) const noexcept {
  const auto matches_in = [&](chrono::year year) {
    return std::ranges::any_of(days_[length_of(year / month) - shortest],
                               [](std::uint32_t days) { return days != 0; });
  };
  constexpr chrono::year leap_year{2000};
  constexpr chrono::year common_year{2001};
  return matches_in(leap_year) || matches_in(common_year);
}

std::optional<chrono::local_seconds> Pattern::first_from(
    chrono::local_seconds from) const noexcept {
  from = std::max<chrono::local_seconds>(from, chrono::local_days{first_year / 1 / 1});
  const auto today = chrono::floor<chrono::days>(from);
  const auto later_today = first_time(*this, from - today);
  const auto date = first_date(*this, later_today ? today : today + chrono::days{1});
  if (!date) {
    return std::nullopt;
  }
  if (later_today && date == today) {
    return today + *later_today;
  }
  return *date + time_of_day(least_of(hours), least_of(minutes), least_of(seconds));
}

}  // namespace tickwheel::detail::calendar
