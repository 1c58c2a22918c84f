#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "calendar/pattern.hpp"

namespace tickwheel::detail::calendar {

/// One field of a cron expression: a list of *items*. Reading it throws `std::invalid_argument`.
class Field {
 public:
  struct Kind {
    std::string_view name;
    unsigned least;
    unsigned most;
    /// Of the values from `least` on.
    std::span<const std::string_view> names{};
  };
  static const Kind second, minute, hour, day_of_month, month, day_of_week;

  /// `note` ends each complaint.
  Field(const Kind& kind, std::string_view text, std::string_view note)
      : kind_{kind}, text_{text}, note_{note} {}

  [[nodiscard]] std::string_view text() const noexcept { return text_; }
  [[nodiscard]] bool starts_with_star() const noexcept {
    return text_.starts_with('*') || text_.starts_with('?');
  }

  /// For a field that has only values, ranges and steps.
  [[nodiscard]] NumberSet numbers() const;
  void add_days_of_month(DayRules& rules) const;
  void add_days_of_week(DayRules& rules) const;

  [[noreturn]] void complain(const std::string& cause) const;

 private:
  /// In lower case, and none empty.
  [[nodiscard]] std::vector<std::string> items() const;
  [[nodiscard]] NumberSet stepped_range(std::string_view item) const;
  [[nodiscard]] std::pair<unsigned, unsigned> range(std::string_view text, bool has_step) const;
  [[nodiscard]] unsigned value(std::string_view text) const;
  [[nodiscard]] unsigned number(std::string_view text, std::string_view what, unsigned least,
                                unsigned most) const;

  const Kind& kind_;
  std::string_view text_;
  std::string_view note_;
};

}  // namespace tickwheel::detail::calendar
