// Random expressions against a plain walk through the minutes or days. The walk takes local times
// from the C library, so it shares no code with Cron, not even the reading of zone files.
// `--gtest_shuffle --gtest_repeat=N` tries other seeds.

#include <algorithm>
#include <fstream>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "calendar/times.hpp"

namespace tickwheel::test {
namespace {

using Seconds = std::time_t;
constexpr Seconds a_minute = 60;
constexpr Seconds an_hour = 60 * a_minute;
constexpr Seconds a_day = 24 * an_hour;

sys_seconds instant(Seconds time) { return sys_seconds{std::chrono::seconds{time}}; }

Seconds new_year(int year) {
  return sys_seconds{std::chrono::sys_days{std::chrono::year{year} / 1 / 1}}
      .time_since_epoch()
      .count();
}

Seconds offset_by_libc(Seconds time) {
  std::tm parts{};
  return localtime_r(&time, &parts)->tm_gmtoff;
}

std::tm parts_of(Seconds time) {
  std::tm parts{};
  return *gmtime_r(&time, &parts);
}

/// The instants in a year at which the offset changes.
std::vector<Seconds> changes_in(int year) {
  std::vector<Seconds> changes;
  for (Seconds day = new_year(year), end = new_year(year + 1); day < end; day += a_day) {
    if (const Seconds old = offset_by_libc(day); old != offset_by_libc(day + a_day)) {
      Seconds time = day;
      while (offset_by_libc(time) == old) {
        time += a_minute;
      }
      changes.push_back(time);
    }
  }
  return changes;
}

/// A field as text, and as the values that the text was made from.
struct MadeField {
  [[nodiscard]] bool star() const { return text[0] == '*'; }
  [[nodiscard]] bool has(Seconds value) const { return (values >> value) % 2 == 1; }

  std::string text;
  std::uint64_t values = 0;
};

struct MadeSchedule {
  [[nodiscard]] std::string text() const {
    return second.text + ' ' + minute.text + ' ' + hour.text + " * * " + weekday.text;
  }
  [[nodiscard]] bool matches_minute(Seconds local) const {
    return hour.has(local / an_hour % 24) && minute.has(local / a_minute % 60) &&
           weekday.has((local / a_day + 4) % 7);  // 1970 began on a Thursday
  }

  MadeField second, minute, hour, weekday;
};

/// The rules for clock changes, minute by minute. `locals` has the local time of each from `start`.
std::vector<Seconds> walk(const MadeSchedule& schedule, Seconds start,
                          const std::vector<Seconds>& locals) {
  const bool follows_real_time = schedule.minute.star() || schedule.hour.star();
  std::vector<Seconds> runs;
  Seconds unseen = locals.front();  // the earliest local time that the clocks have not reached
  Seconds time = start;
  for (const Seconds local : locals) {
    bool owed = false;
    for (; unseen < local; unseen += a_minute) {
      owed = owed || (!follows_real_time && schedule.matches_minute(unseen));
    }
    const bool matches = (follows_real_time || local == unseen) && schedule.matches_minute(local);
    for (Seconds second = 0; (owed || matches) && second < a_minute; ++second) {
      if ((matches && schedule.second.has(second)) || (owed && second == 0)) {
        runs.push_back(time + second);
      }
    }
    unseen += local == unseen ? a_minute : 0;
    time += a_minute;
  }
  return runs;
}

class Walk : public testing::Test {
 protected:
  int pick(int least, int most) { return std::uniform_int_distribution{least, most}(random_); }

  /// Half of its single values are at or next to `likely`.
  MadeField make_field(int least, int most, int likely) {
    MadeField field;
    for (int items = pick(1, 2); items > 0; --items) {
      int first =
          pick(0, 1) == 0 ? pick(least, most) : std::clamp(likely + pick(-1, 1), least, most);
      int last = first;
      int step = 1;
      std::string item = std::to_string(first);
      if (const int form = pick(0, 5); form == 0) {
        first = least;
        last = most;
        step = pick(1, most / 2);
        item = step == 1 ? "*" : "*/" + std::to_string(step);
      } else if (form == 1) {
        last = pick(first, most);
        step = pick(1, 7);
        item += '-' + std::to_string(last) + '/' + std::to_string(step);
      }
      field.text += (field.text.empty() ? "" : ",") + item;
      for (int value = first; value <= last; value += step) {
        field.values |= std::uint64_t{1} << value;
      }
    }
    return field;
  }

  /// `local` is the time near which its runs should often be.
  MadeSchedule make_schedule(Seconds local) {
    const std::tm near = parts_of(local);
    return {.second = pick(0, 3) == 0 ? make_field(0, 59, 59) : MadeField{"0", 1},
            .minute = make_field(0, 59, near.tm_min),
            .hour = pick(0, 7) == 0 ? MadeField{"*", ~0ULL} : make_field(0, 23, near.tm_hour),
            .weekday = pick(0, 3) == 0 ? make_field(0, 6, near.tm_wday) : MadeField{"*", ~0ULL}};
  }

  /// TZ must describe the same zone.
  void compare_round(Seconds change, const std::string& zone, int schedules) {
    constexpr int reach = 26 * an_hour;
    std::vector<Seconds> locals;
    for (Seconds time = change - reach; time < change + reach; time += a_minute) {
      locals.push_back(time + offset_by_libc(time));
    }
    for (; schedules > 0; --schedules) {
      const MadeSchedule schedule = make_schedule(change + offset_by_libc(change - pick(0, 1)));
      const Cron cron{schedule.text(), zone};
      const std::vector<Seconds> runs = walk(schedule, change - reach, locals);
      std::vector<Seconds> starts{change - reach, change - 2, change - 1, change};
      for (int count = 0; count < 5; ++count) {
        starts.push_back(change + pick(-reach, reach));
        starts.push_back(change + pick(-2 * an_hour, 2 * an_hour));
      }
      for (const Seconds start : starts) {
        ASSERT_TRUE(agrees(cron, start, runs, change + reach));
      }
    }
  }

  /// Compares a few occurrences from `after` on. `runs` has all those before `end`.
  static testing::AssertionResult agrees(const Cron& cron, Seconds after,
                                         const std::vector<Seconds>& runs, Seconds end) {
    auto run = std::ranges::upper_bound(runs, after);
    for (int count = 0; count < 4; ++count, after = *run++) {
      const auto next = cron.next(instant(after));
      if (run == runs.end() ? next && *next < instant(end) : next != instant(*run)) {
        return testing::AssertionFailure()
               << cron.expression() << " in " << cron.zone() << " after " << shown(instant(after))
               << " gave " << shown(next) << ", not "
               << (run == runs.end() ? "one after the walk" : shown(instant(*run)));
      }
      if (run == runs.end()) {
        break;
      }
    }
    return testing::AssertionSuccess();
  }

  /// Returns the number of clock changes.
  std::size_t compare_year(const std::string& zone, const std::string& tz, int year,
                           int schedules) {
    const ScopedVariable setting{"TZ", tz.c_str()};
    const std::vector<Seconds> changes = changes_in(year);
    for (const Seconds change : changes) {
      compare_round(change, zone, schedules);
    }
    return changes.size();
  }

  void compare_hard_cases() {
    const std::pair<const char*, int> cases[] = {
        {"Europe/Berlin", 2025},       {"America/New_York", 2026},
        {"America/Santiago", 2022},     // a gap at midnight
        {"America/Havana", 2024},       // midnight comes twice
        {"America/Sao_Paulo", 2018},    // back into the day before
        {"America/St_Johns", 2005},     // at 00:01
        {"America/Nuuk", 2025},         // a rule with a negative hour
        {"Australia/Lord_Howe", 2024},  // by half an hour
        {"Asia/Kathmandu", 1985},       // by a quarter
        {"Pacific/Chatham", 2024},      // at 02:45
        {"Antarctica/Troll", 2024},     // by two hours
        {"Europe/Dublin", 2024},        // negative summer time
        {"Africa/Casablanca", 2024},    // the same, for Ramadan
        {"Africa/Cairo", 2010},         // four changes
        {"Pacific/Apia", 2011},         // a skipped day
        {"Pacific/Kwajalein", 1993},    // another
        {"Europe/Berlin", 2038},       {"Australia/Sydney", 2100},
        {"America/Santiago", 2400},    {"Europe/Dublin", 2500},
    };
    for (const auto& [zone, year] : cases) {
      EXPECT_GT(compare_year(zone, zone, year, 20), 0U) << zone << ' ' << year;
    }
  }

 private:
  std::mt19937 random_{static_cast<unsigned>(
      GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 13)};
};

TEST_F(Walk, RoundUnusualClockChanges) { compare_hard_cases(); }

TEST_F(Walk, RoundThemWithSlimZoneFiles) {
  const ScopedVariable tzdir{"TZDIR", SLIM_ZONES};
  compare_hard_cases();
}

TEST_F(Walk, RoundTheChangesOfARandomYearInEveryZone) {
  std::ifstream table{"/usr/share/zoneinfo/zone1970.tab"};
  std::size_t changes = 0;
  for (std::string line; std::getline(table, line) && !HasFailure();) {
    if (std::string zone;
        !line.starts_with('#') && std::istringstream{line} >> zone >> zone >> zone) {
      changes += compare_year(zone, zone, pick(1980, 2060), 4);
    }
  }
  EXPECT_GT(changes, 150U);
}

TEST_F(Walk, RoundTheChangesOfRulesInTz) {
  for (const char* rule : {"CET-1CEST,M3.5.0,M10.5.0/3", "IST-1GMT0,M10.5.0,M3.5.0/1",
                           "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0"}) {
    EXPECT_EQ(compare_year("local", rule, 2025, 20), 2U) << rule;
  }
}

/// An item of a day field as text, and as a test of the day that starts at a time.
struct DayItem {
  std::string text;
  std::function<bool(Seconds)> matches;
};

class DayWalk : public Walk {
 protected:
  /// Whether the day so many days away is in the same month.
  static bool in_month(Seconds day, int away) {
    return parts_of(day + away * a_day).tm_mon == parts_of(day).tm_mon;
  }
  static bool is_workday(Seconds day) { return parts_of(day).tm_wday % 6 != 0; }
  static bool is_last(Seconds day) { return !in_month(day, 1); }

  /// Whether `day` is the workday of its month that is nearest to one that `is_target`.
  static bool nearest_workday(Seconds day, const std::function<bool(Seconds)>& is_target) {
    for (Seconds target = day - 2 * a_day; target <= day + 2 * a_day; target += a_day) {
      for (const int away : {0, -1, 1, -2, 2}) {
        if (is_target(target) && in_month(target, away) && is_workday(target + away * a_day)) {
          if (target + away * a_day == day) {
            return true;
          }
          break;
        }
      }
    }
    return false;
  }

  DayItem make_day_of_month() {
    const int number = std::clamp(pick(-3, 34), 1, 31);
    const int back = std::min(number, 30);
    const auto is_number = [=](Seconds day) { return parts_of(day).tm_mday == number; };
    const MadeField plain = make_field(1, 31, 30);
    const DayItem items[] = {
        {"?", [](Seconds) { return true; }},
        {plain.text, [=](Seconds day) { return plain.has(parts_of(day).tm_mday); }},
        {"L", is_last},
        {"L-" + std::to_string(back),
         [=](Seconds day) { return in_month(day, back) && !in_month(day, back + 1); }},
        {"LW", [](Seconds day) { return nearest_workday(day, is_last); }},
        {std::to_string(number) + 'W',
         [=](Seconds day) { return nearest_workday(day, is_number); }}};
    return items[pick(0, 5)];
  }

  DayItem make_day_of_week() {
    const int weekday = pick(0, 7);
    const int nth = pick(1, 5);
    const auto on_weekday = [=](Seconds day) { return parts_of(day).tm_wday == weekday % 7; };
    const MadeField plain = make_field(0, 7, 7);
    const DayItem items[] = {
        {"*", [](Seconds) { return true; }},
        {plain.text,
         [=](Seconds day) {
           const int number = parts_of(day).tm_wday;
           return plain.has(number) || plain.has(number + 7);
         }},
        {std::to_string(weekday) + 'L',
         [=](Seconds day) { return on_weekday(day) && !in_month(day, 7); }},
        {std::to_string(weekday) + '#' + std::to_string(nth), [=](Seconds day) {
           return on_weekday(day) && in_month(day, 7 - 7 * nth) && !in_month(day, -7 * nth);
         }}};
    return items[pick(0, 3)];
  }
};

TEST_F(DayWalk, ThroughYearsOfDays) {
  for (int round = 0; round < 300; ++round) {
    const DayItem date = make_day_of_month();
    const DayItem weekday = make_day_of_week();
    const MadeField month = make_field(1, 12, 2);
    const bool both = date.text == "?" || date.text[0] == '*' || weekday.text[0] == '*';
    const std::string text = "0 0 " + date.text + ' ' + month.text + ' ' + weekday.text;
    // In 28 years every kind of month comes, so none of them can hide behind a refusal.
    const bool never = refused(text, "UTC", "can never match");
    const int year = never ? 2001 : pick(1990, 2105);
    const Seconds end = new_year(year + (never ? 28 : 4));
    std::vector<Seconds> runs;
    for (Seconds day = new_year(year); day < end; day += a_day) {
      if (month.has(parts_of(day).tm_mon + 1) &&
          (both ? date.matches(day) && weekday.matches(day)
                : date.matches(day) || weekday.matches(day))) {
        runs.push_back(day);
      }
    }
    if (never) {
      ASSERT_TRUE(runs.empty()) << text;
      continue;
    }
    const Cron cron{text, "UTC"};
    ASSERT_TRUE(agrees(cron, new_year(year) - 1, runs, end));
    for (std::size_t index = 0; index < runs.size(); index += 4) {
      ASSERT_TRUE(agrees(cron, runs[index], runs, end));
    }
  }
}

}  // namespace
}  // namespace tickwheel::test
