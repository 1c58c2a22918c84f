#include <string>
#include <utility>

#include "calendar/times.hpp"

namespace tickwheel::test {
namespace {

const Cron made_before_main{"0 0 1 jan *", "UTC"};

std::string in_2025(std::string_view expression, int count) {
  return coming({expression, "UTC"}, "2025-01-01 00:00", count);
}

TEST(Cron, CasesThatOtherLibrariesGotWrong) {
  EXPECT_EQ(coming({"0 12 * * 0", "Europe/Berlin"}, "2022-03-24 11:00", 2),
            "2022-03-27 10:00, 2022-04-03 10:00");
  EXPECT_EQ(coming({"30 2 * * *", "America/New_York"}, "2026-03-08 06:30", 2),
            "2026-03-08 07:00, 2026-03-09 06:30");
  EXPECT_EQ(coming({"0 0 * * 0", "America/Santiago"}, "2022-08-28 04:00", 3),
            "2022-09-04 04:00, 2022-09-11 04:00, 2022-09-18 03:00");
  EXPECT_EQ(coming({"*/30 * * * *", "Australia/Melbourne"}, "2024-04-06 15:15", 3),
            "2024-04-06 15:30, 2024-04-06 16:00, 2024-04-06 16:30");
  EXPECT_EQ(coming({"0 9 29 2 *", "UTC"}, "2016-02-29 09:00", 2),
            "2020-02-29 09:00, 2024-02-29 09:00");
  EXPECT_EQ(coming({"0 0 */2 * 1", "UTC"}, "2024-12-31 23:59", 2),
            "2025-01-13 00:00, 2025-01-27 00:00");
}

TEST(Cron, FixedTimesRunOnceAtAClockChangeAndStarsFollowRealTime) {
  const auto berlin = [](std::string_view expression) { return Cron{expression, "Europe/Berlin"}; };
  EXPECT_EQ(coming(berlin("0,30 2,3 * * *"), "2025-03-30 00:00", 3),
            "2025-03-30 01:00, 2025-03-30 01:30, 2025-03-31 00:00");
  EXPECT_EQ(coming(berlin("*/30 2 * * *"), "2025-03-30 00:00", 1), "2025-03-31 00:00");
  EXPECT_EQ(coming(berlin("30 2 * * *"), "2025-10-26 00:00", 2),
            "2025-10-26 00:30, 2025-10-27 01:30");
  EXPECT_EQ(coming(berlin("*/30 2 * * *"), "2025-10-26 00:00", 4),
            "2025-10-26 00:30, 2025-10-26 01:00, 2025-10-26 01:30, 2025-10-27 01:00");
  EXPECT_EQ(coming(berlin("@hourly"), "2025-10-25 23:30", 2), "2025-10-26 00:00, 2025-10-26 01:00");
}

TEST(Cron, DifferentSpellingsGiveTheSameTimes) {
  const std::pair<std::string_view, std::string_view> pairs[] = {
      {" \t0  9\t* *\r\n1-5\r\n", "0 9 * * 1,2,3,4,5"},
      {"00 09 * * Mon-FRI", "0 9 * * 1-5"},
      {"0 9 * JAN-mar,Sept tues,Thursday", "0 9 * 1,2,3,9 2,4"},
      {"0 9 * * 7", "0 9 * * 0"},
      {"0 9 * * fri-sun", "0 9 * * 0,5,6"},
      {"0 9 * * 7-2", "0 9 * * 0,1,2"},
      {"0 9 * * sun-sun", "0 9 * * 0"},
      {"0 9 * * 0-7", "0 9 * * *"},
      {"0 9 * * */2", "0 9 * * 0,2,4,6"},
      {"10/20 1-9/4 * * *", "10,30,50 1,5,9 * * *"},
      {"*/60 */24 */10 */6 *", "0 0 1,11,21,31 1,7 *"},
      {"0 0 9 ? * MON", "0 9 * * 1"},
      {"0 0 9 15 * ?", "0 9 15 * *"},
      {"0 9 * * 7L,sun#1", "0 9 * * sunl,0#1"},
      {"@YEARLY", "0 0 1 1 *"},
      {"@annually", "0 0 1 1 *"},
      {"@monthly", "0 0 1 * *"},
      {"@weekly", "0 0 * * sun"},
      {" @Daily\n", "0 0 * * *"},
      {"@midnight", "0 0 * * *"},
      {"@hourly", "0 * * * *"},
  };
  for (const auto& [typed, plain] : pairs) {
    EXPECT_EQ(in_2025(typed, 40), in_2025(plain, 40)) << typed;
  }
}

TEST(Cron, SecondsAndSpecialDays) {
  EXPECT_EQ(in_2025("*/25 * * * * *", 3),
            "2025-01-01 00:00:25, 2025-01-01 00:00:50, 2025-01-01 00:01");
  EXPECT_EQ(in_2025("0 0 L * *", 2), "2025-01-31 00:00, 2025-02-28 00:00");
  EXPECT_EQ(in_2025("0 0 L-3 * *", 2), "2025-01-28 00:00, 2025-02-25 00:00");
  EXPECT_EQ(in_2025("0 0 LW 5,8 *", 2), "2025-05-30 00:00, 2025-08-29 00:00");
  EXPECT_EQ(in_2025("0 0 1W 2,6 *", 2), "2025-02-03 00:00, 2025-06-02 00:00");
  EXPECT_EQ(in_2025("0 0 31W 4-8 *", 3), "2025-05-30 00:00, 2025-07-31 00:00, 2025-08-29 00:00");
  EXPECT_EQ(in_2025("0 0 * * 5L", 2), "2025-01-31 00:00, 2025-02-28 00:00");
  EXPECT_EQ(in_2025("0 0 ? * MON#5", 2), "2025-03-31 00:00, 2025-06-30 00:00");
}

TEST(Cron, EitherDayFieldMayMatchUnlessOneStartsWithAStar) {
  EXPECT_EQ(in_2025("0 0 13 * fri", 3), "2025-01-03 00:00, 2025-01-10 00:00, 2025-01-13 00:00");
  EXPECT_EQ(in_2025("0 0 13 * */7", 1), "2025-04-13 00:00");
  EXPECT_EQ(in_2025("0 0 30 2 mon", 1), "2025-02-03 00:00");
}

TEST(Cron, APrefixNamesTheZone) {
  for (const char* typed : {"CRON_TZ=Asia/Tokyo 0 9 * * *", "cron_tz = \"asia/tokyo\"\r\n0 9 * * *",
                            " TZ='Asia/Tokyo'\t0  9 * * *"}) {
    for (const char* zone : {"", "UTC", "Europe/Berlin"}) {
      const Cron cron{typed, zone};
      EXPECT_EQ(cron.expression(), "0 9 * * *");
      EXPECT_EQ(cron.zone(), "Asia/Tokyo");
      EXPECT_EQ(coming(cron, "2025-01-01 00:00", 1), "2025-01-02 00:00");
    }
  }
  EXPECT_TRUE(refused("CRON_TZ=Asia/Tokyo @daily", "Mars", "'Mars' is unknown"));
  EXPECT_TRUE(refused("CRON_TZ=Mars @daily", "UTC", "'Mars' is unknown"));
}

TEST(Cron, AMistakeIsRefusedWithItsFieldAndCause) {
  const std::pair<std::string_view, std::string_view> mistakes[] = {
      {"", "has 0 fields"},
      {"0 9 * *", "has 4 fields"},
      {"0 0 9 * * ? 2030", "leave out any year"},
      {"0 9 * * * /bin/true", "of six fields, the first is the second"},
      {"60 * * * * *", "'second' is '60': a value must be a number from 0 to 59"},
      {"4294967296 * * * *", "'minute' is '4294967296': a value must be"},
      {"0 24 * * *", "'hour' is '24': a value must be a number from 0 to 23, not '24'"},
      {"0 0 0 * *", "'day of month' is '0'"},
      {"0 0 1 13 *", "'month' is '13'"},
      {"0 0 1 mai *", "'month' is 'mai': 'mai' is neither a number nor an English name"},
      {"0 0 1 ju *", "'ju' is neither"},
      {"0 0 * * 8", "'day of week' is '8'"},
      {"*/0 * * * *", "the step must be a number from 1 to 60, not '0'"},
      {"*/90 * * * *", "the step must be a number from 1 to 60, not '90'"},
      {"*/ * * * *", "the step is missing"},
      {"-5 * * * *", "a value is missing"},
      {"1-2-3 * * * *", "not '2-3'"},
      {"0, 30 9 * * *", "a list has no spaces"},
      {"0 22-2 * * *", "runs backwards; write it as 22-23,0-2"},
      {"0 23-5/2 * * *", "runs backwards; list the values instead"},
      {"CRON_TZ= 0 9 * * *", "the name of a time zone is missing"},
      {"TZ=\n@daily", "the name of a time zone is missing"},
      {"? * * * *", "? is only for the two day fields"},
      {"0 0 L-31 * *", "the number after L- must be"},
      {"0 0 1-5W * *", "the day before W must be"},
      {"0 0 * * L", "L needs a day before it"},
      {"0 0 * * 1#6", "the number after # must be a number from 1 to 5"},
      {"@reboot", "'@reboot' is not a calendar schedule"},
      {"@daily backup", "nothing may follow @daily"},
      {"0\u00a09 * * *", "'0\\xc2\\xa09 * * *' has characters that are not plain ASCII"},
      {{"0 9 * * *\0", 10}, "'*\\x00'"},
      {"0 0 30 2 *", "'day of month' is '30': it can never match"},
      {"0 0 31W 4,6 *", "can never match"},
      {"0 0 L-29 feb *", "can never match"},
      {"0 0 */31 * 1#2", "can never match"},
  };
  for (const auto& [expression, cause] : mistakes) {
    EXPECT_TRUE(refused(expression, "UTC", cause)) << expression;
  }
}

TEST(Cron, TheLengthIsLimited) {
  std::string longest = "@daily";
  longest.resize(Cron::max_length, ' ');
  EXPECT_EQ(in_2025(longest, 1), "2025-01-02 00:00");
  EXPECT_TRUE(refused(longest + ' ', "UTC", "longer than 1000 bytes"));
}

TEST(Cron, RareDaysAndTheEndsOfTime) {
  EXPECT_EQ(coming({"0 0 * 2 sun#5", "UTC"}, "2088-03-01 00:00", 1), "2128-02-29 00:00");
  const Cron cron{"0 0 * * *", "America/New_York"};
  EXPECT_EQ(coming(cron, "9999-12-30 12:00", 2), "9999-12-31 05:00, never");
  EXPECT_EQ(cron.next(sys_seconds::max()), std::nullopt);
  EXPECT_EQ(made_before_main.next(sys_seconds::min()),
            std::chrono::sys_days{std::chrono::year{1} / 1 / 1});
  EXPECT_EQ(coming(cron, "1969-12-31 04:59:59", 2), "1969-12-31 05:00, 1970-01-01 05:00");
  EXPECT_LT(cron.local_time(sys_seconds::min()), cron.local_time(sys_seconds::max()));
}

TEST(Cron, TimesThatTheClocksAlwaysSkipEndTheSchedule) {
  EXPECT_EQ(coming({"*/60 2 * 3 sun#2", "America/New_York"}, "2006-01-01 00:00", 2),
            "2006-03-12 07:00, never");
}

TEST(Cron, ItIsAValue) {
  Cron first{"@daily", "Asia/Kolkata"};
  Cron second = made_before_main;
  second = std::move(first);  // NOLINT(performance-move-const-arg)
  // NOLINTNEXTLINE(bugprone-use-after-move)
  for (const Cron& cron : {first, second, Cron{second.expression(), second.zone()}}) {
    EXPECT_EQ(coming(cron, "2025-01-01 00:00", 1), "2025-01-01 18:30");
    EXPECT_EQ(cron.local_time(sys_seconds{}).time_since_epoch(), 5h + 30min);
  }
}

}  // namespace
}  // namespace tickwheel::test
