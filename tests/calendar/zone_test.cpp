#include <malloc.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "calendar/times.hpp"

namespace tickwheel::test {
namespace {

namespace fs = std::filesystem;

/// How far ahead of UTC the zone is on a day in July.
std::chrono::seconds summer_offset(std::string_view zone) {
  const sys_seconds time = utc("2025-07-01 00:00");
  return Cron{"@daily", zone}.local_time(time).time_since_epoch() - time.time_since_epoch();
}

TEST(Zones, NamesMayHaveAnyLetterCaseAndSpacesRoundThem) {
  for (const char* typed : {"Europe/Berlin", "europe/berlin", " EUROPE/BERLIN\r\n"}) {
    EXPECT_EQ((Cron{"@daily", typed}.zone()), "Europe/Berlin");
    EXPECT_EQ(summer_offset(typed), 2h);
  }
  EXPECT_EQ((Cron{"@daily", "america/argentina/buenos_aires"}.zone()),
            "America/Argentina/Buenos_Aires");
  EXPECT_EQ(summer_offset("Etc/GMT+5"), -5h);
  EXPECT_EQ((Cron{"@daily", " utc "}.zone()), "UTC");
  EXPECT_EQ((Cron{"@daily", "Local"}.zone()), "local");
}

TEST(Zones, OtherNamesAreRefused) {
  for (const char* name : {"", "Berlin", "Europe", "Europe/", "Europe//Berlin", "Europe/./Berlin",
                           "Europe/Berlin/x", "America/New York", "+02:00", "zone.tab", "localtime",
                           "libc:localtime", "libc:UTC", "Fixed/UTC+02:00:00"}) {
    EXPECT_TRUE(refused("@daily", name, "is unknown; use an IANA name")) << name;
  }
  EXPECT_TRUE(refused("@daily", {"UTC\0x", 5}, "'UTC\\x00x' is unknown"));
  EXPECT_TRUE(refused("@daily", std::string(100'000, 'a'), "aaa...' is unknown"));
}

TEST(Zones, ThreadsMayFindAndShareThem) {
  const Cron shared{"30 2 * * *", "Europe/Berlin"};
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] {
      EXPECT_EQ(summer_offset("Asia/Kathmandu"), 5h + 45min);
      EXPECT_EQ(coming(shared, "2025-03-30 00:00", 1), "2025-03-30 01:00");
    }};
  }
}

/// A database with one zone, and a second zone's file just outside it.
struct OwnDatabase : testing::Test {
  static fs::path make_folder() {
    std::string name = testing::TempDir() + "zones-XXXXXX";
    EXPECT_NE(mkdtemp(name.data()), nullptr);
    return name;
  }

  OwnDatabase() {
    fs::create_directories(database / "Area");
    fs::copy_file("/usr/share/zoneinfo/Asia/Tokyo", database / "Area/Inside");
    fs::copy_file("/usr/share/zoneinfo/Asia/Kolkata", outside);
  }
  ~OwnDatabase() override { fs::remove_all(folder); }

  fs::path folder = make_folder();
  fs::path database = folder / "zones";
  fs::path outside = folder / "zones-outside";
  ScopedVariable tzdir{"TZDIR", database.c_str()};
};

TEST_F(OwnDatabase, NoNameReachesAFileOutsideIt) {
  fs::create_symlink("Area/Inside", database / "Alias");
  fs::create_symlink(outside, database / "Link");
  fs::create_directory_symlink(folder, database / "Up");
  EXPECT_EQ(summer_offset("alias"), 9h);
  const std::string names[] = {
      outside, "file:" + outside.string(), "../zones-outside", "Area/../../zones-outside",
      "Link",  "Up/zones-outside",         "Europe/Berlin",    "Up/zones/Area/Inside"};
  for (const std::string& name : names) {
    EXPECT_TRUE(refused("@daily", name, "is unknown")) << name;
    EXPECT_TRUE(refused("CRON_TZ=" + name + " @daily", "UTC", "is unknown")) << name;
  }
}

TEST_F(OwnDatabase, BrokenFilesAreRefused) {
  std::ofstream{database / "Damaged"} << "TZif2 and no more";
  fs::create_symlink("Gone", database / "Dangling");
  fs::create_symlink("Loop", database / "Loop");
  ASSERT_EQ(mkfifo((database / "Pipe").c_str(), 0600), 0);
  EXPECT_TRUE(refused("@daily", "Damaged", "is damaged"));
  EXPECT_TRUE(refused("@daily", "Dangling", "is unknown"));
  EXPECT_TRUE(refused("@daily", "Loop", "is unknown"));
  EXPECT_TRUE(refused("@daily", "Pipe", "is unknown"));
}

TEST_F(OwnDatabase, WithoutOneOnlyUtcWorksAndAFailureIsNotRemembered) {
  fs::rename(database, folder / "away");
  EXPECT_TRUE(refused("@daily", "Area/Inside", "install tzdata"));
  EXPECT_EQ(summer_offset("UTC"), 0h);
  fs::rename(folder / "away", database);
  EXPECT_EQ(summer_offset("Area/Inside"), 9h);
}

#if defined(__GLIBC__)
TEST_F(OwnDatabase, BadNamesAndNewSpellingsTakeNoMemory) {
  const auto in_use = [] { return mallinfo2().uordblks; };
  EXPECT_EQ(summer_offset("Area/Inside"), 9h);
  const std::size_t before = in_use();
  if (before == 0) {
    GTEST_SKIP() << "a sanitizer has replaced malloc";
  }
  for (unsigned number = 0; number < 1000; ++number) {
    ASSERT_TRUE(refused("@daily", "Area/No" + std::to_string(number), "is unknown"));
    std::string spelling = "area/inside";
    for (unsigned place = 0; place < spelling.size(); ++place) {
      if (spelling[place] != '/' && (number >> place) % 2 == 1) {
        spelling[place] = static_cast<char>(spelling[place] - 'a' + 'A');
      }
    }
    ASSERT_EQ(summer_offset(spelling), 9h);
  }
  EXPECT_LT(in_use(), before + 20'000);
}
#endif

TEST_F(OwnDatabase, LocalFollowsEveryFormOfTz) {
  const auto with_tz = [](const std::string& setting) {
    const ScopedVariable tz{"TZ", setting.c_str()};
    return summer_offset("local");
  };
  EXPECT_EQ(with_tz("Area/Inside"), 9h);
  EXPECT_EQ(with_tz(":Area/Inside"), 9h);
  EXPECT_EQ(with_tz(':' + outside.string()), 5h + 30min);
  EXPECT_EQ(with_tz(""), 0h);
  EXPECT_EQ(with_tz("UTC0"), 0h);
  EXPECT_EQ(with_tz("<-03>3"), -3h);
  EXPECT_EQ(with_tz("CET-1CEST,M3.5.0,M10.5.0/3"), 2h);

  // As /etc/localtime is, when the machine's zone is changed.
  const fs::path link = folder / "setting";
  fs::create_symlink(outside, link);
  EXPECT_EQ(with_tz(link), 5h + 30min);
  fs::remove(link);
  fs::create_symlink(database / "Area/Inside", link);
  EXPECT_EQ(with_tz(link), 9h);
}

TEST(Zones, ABadTzIsNotTakenForUtc) {
  for (const char* setting : {"Europe/Berln", "/no/such/file", "CEST", "<+03"}) {
    const ScopedVariable tz{"TZ", setting};
    EXPECT_TRUE(refused("@daily", "local", "by TZ, which is not a time zone")) << setting;
  }
}

TEST(Zones, WithoutTzLocalIsTheMachinesSetting) {
  const ScopedVariable tz{"TZ", nullptr};
  const std::time_t time = utc("2025-07-01 00:00").time_since_epoch().count();
  std::tm parts{};
  EXPECT_EQ(summer_offset("local").count(), localtime_r(&time, &parts)->tm_gmtoff);
}

}  // namespace
}  // namespace tickwheel::test
