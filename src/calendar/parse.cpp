#include "calendar/parse.hpp"

#include <tickwheel/calendar/cron.hpp>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "calendar/field.hpp"
#include "calendar/text.hpp"

namespace tickwheel::detail::calendar {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> shorthands{{
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
    {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"},
}};

/// `text` must not start with a space, and does not afterwards.
std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(spaces));
  text = trimmed(text.substr(word.size()));
  return word;
}

Words words_of(std::string_view text) {
  Words words;
  while (!text.empty()) {
    words.push_back(take_word(text));
  }
  return words;
}

/// As in a crontab, there may be spaces round the `=` and quotes round the name.
std::optional<std::string_view> take_zone(std::string_view& text) {
  const std::size_t equals = text.find('=');
  const std::string variable = lower_case(trimmed(text.substr(0, equals)));
  if (equals == std::string_view::npos || (variable != "cron_tz" && variable != "tz")) {
    return std::nullopt;
  }
  text = trimmed(text.substr(equals + 1));
  const std::string_view zone = take_word(text);
  // As from CRON_TZ=$ZONE, with a variable that is not set.
  if (zone.empty() || zone.find_first_of("0123456789*@") == 0) {
    refuse("the name of a time zone is missing after the = in the cron expression");
  }
  const bool has_quotes =
      zone.size() >= 2 && zone.front() == zone.back() && (zone[0] == '"' || zone[0] == '\'');
  return has_quotes ? zone.substr(1, zone.size() - 2) : zone;
}

Words expand_shorthand(const Words& words) {
  const std::string name = lower_case(words[0]);
  std::string known;
  for (const auto& [shorthand, fields] : shorthands) {
    if (name == shorthand) {
      if (words.size() > 1) {
        refuse("nothing may follow " + name + " in a cron expression, but " + in_quotes(words[1]) +
               " does");
      }
      return words_of(fields);
    }
    known.append(known.empty() ? "" : ", ").append(shorthand);
  }
  refuse(in_quotes(words[0]) + " is not a calendar schedule; the shorthands are " + known);
}

Pattern parse_fields(const Words& words, const std::string& text) {
  if (words.size() != 5 && words.size() != 6) {
    refuse("the cron expression " + in_quotes(text) + " has " + std::to_string(words.size()) +
           (words.size() == 1 ? " field" : " fields") +
           ", not 5 (minute, hour, day of month, month, day of week) or 6 (second first)" +
           (words.size() > 6 ? "; leave out any year, command or comment" : ""));
  }
  // A crontab's line with its command has six words too, and would get a puzzling complaint.
  const bool has_seconds = words.size() == 6;
  const std::string_view note = has_seconds ? " (of six fields, the first is the second)" : "";
  auto word = words.begin();
  const Field second{Field::second, has_seconds ? *word++ : "0", note};
  const Field minute{Field::minute, *word++, note};
  const Field hour{Field::hour, *word++, note};
  const Field day{Field::day_of_month, *word++, note};
  const Field month{Field::month, *word++, note};
  const Field weekday{Field::day_of_week, *word, note};

  const NumberSet seconds = second.numbers();
  const NumberSet minutes = minute.numbers();
  const NumberSet hours = hour.numbers();
  DayRules rules{.needs_both = day.starts_with_star() || weekday.starts_with_star()};
  day.add_days_of_month(rules);
  const NumberSet months = month.numbers();
  weekday.add_days_of_week(rules);

  const MonthTable days{rules};
  for (unsigned number = 1; number <= 12; ++number) {
    if (has(months, number) && days.ever_matches(std::chrono::month{number})) {
      return {.seconds = seconds,
              .minutes = minutes,
              .hours = hours,
              .months = months,
              .days = days,
              .at_fixed_times = !minute.starts_with_star() && !hour.starts_with_star()};
    }
  }
  day.complain("it can never match, as no year has such a day in month " + in_quotes(month.text()) +
               (weekday.text() == "*" || weekday.text() == "?"
                    ? ""
                    : " on day of week " + in_quotes(weekday.text())));
}

}  // namespace

Expression parse(std::string_view text) {
  if (text.size() > Cron::max_length) {
    refuse("the cron expression is longer than " + std::to_string(Cron::max_length) + " bytes");
  }
  text = trimmed(text);
  const std::optional<std::string_view> zone = take_zone(text);
  // Otherwise a no-break space from a web page would show as a wrong number of fields.
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte > '~'; })) {
    refuse("the cron expression " + in_quotes(text) + " has characters that are not plain ASCII");
  }
  const Words words = words_of(text);
  std::string joined;
  for (const std::string_view word : words) {
    joined.append(joined.empty() ? "" : " ").append(word);
  }
  const Pattern pattern =
      parse_fields(text.starts_with('@') ? expand_shorthand(words) : words, joined);
  return {pattern, std::move(joined), zone};
}

}  // namespace tickwheel::detail::calendar
