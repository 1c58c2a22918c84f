#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>

namespace tickwheel::detail::calendar {

/// A set of small numbers: bit n stands for n.
using NumberSet = std::uint64_t;

constexpr NumberSet only(unsigned number) noexcept { return NumberSet{1} << number; }
constexpr bool has(NumberSet set, unsigned number) noexcept { return (set & only(number)) != 0; }

/// What the two day fields ask for. Weekdays count from 0 for Sunday.
struct DayRules {
  NumberSet days = 0;
  NumberSet days_before_last = 0;  // L is 0, and L-3 is 3
  NumberSet workdays_near = 0;     // 15W
  bool last_workday = false;       // LW

  NumberSet weekdays = 0;
  NumberSet last_weekdays = 0;              // 5L
  std::array<NumberSet, 5> nth_weekdays{};  // 5#1 is in the first

  /// Whether a day must suit both fields, and not just either.
  bool needs_both = true;
};

/// The days that match, in every kind of month. Only its length and its first weekday matter.
class MonthTable {
 public:
  explicit MonthTable(const DayRules& rules) noexcept;

  [[nodiscard]] NumberSet days_in(std::chrono::year_month month) const noexcept;

  /// Whether that month has a match in some year.
  [[nodiscard]] bool ever_matches(std::chrono::month month) const noexcept;

 private:
  static constexpr unsigned shortest = 28;
  static constexpr unsigned longest = 31;

  std::array<std::array<std::uint32_t, 7>, longest - shortest + 1> days_{};
};

/// The dates and times that an expression matches, on a calendar that has no clock changes.
struct Pattern {
  static constexpr std::chrono::year first_year{1};
  static constexpr std::chrono::year last_year{9999};

  /// The first match at or after `from`, up to the end of the last year.
  [[nodiscard]] std::optional<std::chrono::local_seconds> first_from(
      std::chrono::local_seconds from) const noexcept;

  // None of these is empty.
  NumberSet seconds;
  NumberSet minutes;
  NumberSet hours;
  NumberSet months;
  MonthTable days;

  /// Neither the minute nor the hour field starts with `*`. Such a job is meant to run so many
  /// times a day, and any other at intervals; a clock change can keep only one of the two.
  bool at_fixed_times;
};

}  // namespace tickwheel::detail::calendar
