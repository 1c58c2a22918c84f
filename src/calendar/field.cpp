#include "calendar/field.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>

#include "calendar/text.hpp"

namespace tickwheel::detail::calendar {
namespace {

constexpr std::size_t absent = std::string_view::npos;
constexpr std::size_t shortest_name = 3;
constexpr unsigned second_sunday = 7;

constexpr std::array<std::string_view, 12> month_names{
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> weekday_names{
    "sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"};

std::string_view without_last(std::string_view text) { return text.substr(0, text.size() - 1); }

}  // namespace

// constinit, because a Cron may be a global of the application's.
constinit const Field::Kind Field::second{"second", 0, 59};
constinit const Field::Kind Field::minute{"minute", 0, 59};
constinit const Field::Kind Field::hour{"hour", 0, 23};
constinit const Field::Kind Field::day_of_month{"day of month", 1, 31};
constinit const Field::Kind Field::month{"month", 1, 12, month_names};
constinit const Field::Kind Field::day_of_week{"day of week", 0, second_sunday, weekday_names};

NumberSet Field::numbers() const {
  NumberSet set = 0;
  for (const std::string& item : items()) {
    set |= stepped_range(item);
  }
  return set;
}

void Field::add_days_of_month(DayRules& rules) const {
  for (const std::string_view item : items()) {
    if (item == "l") {
      rules.days_before_last |= only(0);
    } else if (item == "lw") {
      rules.last_workday = true;
    } else if (item.starts_with("l-")) {
      rules.days_before_last |= only(number(item.substr(2), "the number after L-", 1, 30));
    } else if (item.ends_with('w')) {
      rules.workdays_near |= only(number(without_last(item), "the day before W", 1, 31));
    } else {
      rules.days |= stepped_range(item);
    }
  }
}

void Field::add_days_of_week(DayRules& rules) const {
  for (const std::string_view item : items()) {
    if (item == "l") {
      complain("L needs a day before it, as in 5L or friL for the last Friday");
    } else if (const std::size_t hash = item.find('#'); hash != absent) {
      const NumberSet weekday = only(value(item.substr(0, hash)) % 7);
      rules.nth_weekdays[number(item.substr(hash + 1), "the number after #", 1, 5) - 1] |= weekday;
    } else if (item.ends_with('l')) {
      rules.last_weekdays |= only(value(without_last(item)) % 7);
    } else {
      const NumberSet weekdays = stepped_range(item);
      rules.weekdays |= weekdays | weekdays >> second_sunday;
    }
  }
}

void Field::complain(const std::string& cause) const {
  refuse("the cron field '" + std::string{kind_.name} + "' is " + in_quotes(text_) + ": " + cause +
         std::string{note_});
}

std::vector<std::string> Field::items() const {
  std::vector<std::string> found;
  for (std::size_t begin = 0; begin <= text_.size();) {
    const std::size_t end = std::min(text_.find(',', begin), text_.size());
    if (end == begin) {
      complain("an item of the list is missing; a list has no spaces");
    }
    found.push_back(lower_case(text_.substr(begin, end - begin)));
    begin = end + 1;
  }
  return found;
}

NumberSet Field::stepped_range(std::string_view item) const {
  const std::size_t slash = item.find('/');
  const auto [first, last] = range(item.substr(0, slash), slash != absent);
  // A longer step, as in */90 for minutes, could not mean what it says.
  const unsigned longest_step = kind_.most - kind_.least + 1;
  const unsigned step =
      slash == absent ? 1 : number(item.substr(slash + 1), "the step", 1, longest_step);
  NumberSet set = 0;
  for (unsigned member = first; member <= last; member += step) {
    set |= only(member);
  }
  return set;
}

std::pair<unsigned, unsigned> Field::range(std::string_view text, bool has_step) const {
  if (text == "?" && &kind_ != &day_of_month && &kind_ != &day_of_week) {
    complain("? is only for the two day fields; use *");
  }
  if (text == "*" || text == "?") {
    return {kind_.least, kind_.most};
  }
  const std::size_t dash = text.find('-');
  const unsigned first = value(text.substr(0, dash));
  if (dash == absent) {
    return {first, has_step ? kind_.most : first};
  }
  const unsigned last = value(text.substr(dash + 1));
  if (first <= last) {
    return {first, last};
  }
  if (&kind_ == &day_of_week && first == second_sunday) {
    return {0, last};
  }
  if (&kind_ == &day_of_week && last == 0) {
    return {first, second_sunday};
  }
  const std::string halves = std::to_string(first) + '-' + std::to_string(kind_.most) + ',' +
                             std::to_string(kind_.least) + '-' + std::to_string(last);
  complain("the range " + in_quotes(text) + " runs backwards; " +
           (has_step ? "list the values instead" : "write it as " + halves));
}

unsigned Field::value(std::string_view text) const {
  if (kind_.names.empty() || text.find_first_not_of(digits) == absent) {
    return number(text, "a value", kind_.least, kind_.most);
  }
  const auto name = std::ranges::find_if(kind_.names, [&](std::string_view whole) {
    return text.size() >= shortest_name && whole.starts_with(text);
  });
  if (name == kind_.names.end()) {
    complain(in_quotes(text) + " is neither a number nor an English name such as " +
             std::string{kind_.names[1].substr(0, shortest_name)});
  }
  return kind_.least + static_cast<unsigned>(name - kind_.names.begin());
}

unsigned Field::number(std::string_view text, std::string_view what, unsigned least,
                       unsigned most) const {
  if (text.empty()) {
    complain(std::string{what} + " is missing");
  }
  unsigned result = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), result);
  if (stop != text.data() + text.size() || error != std::errc{} || result < least ||
      result > most) {
    complain(std::string{what} + " must be a number from " + std::to_string(least) + " to " +
             std::to_string(most) + ", not " + in_quotes(text));
  }
  return result;
}

}  // namespace tickwheel::detail::calendar
