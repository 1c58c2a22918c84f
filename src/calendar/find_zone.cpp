// Abseil opens whatever path a name spells, and remembers every name for ever, even one that
// failed. So it never sees a name: only the real path of a file that was found here and has been
// read.

#include "calendar/find_zone.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <system_error>

#include "calendar/text.hpp"

namespace tickwheel::detail::calendar {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_zone_name = 64;
constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";

const char* environment(const char* variable) {
  return std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): unsafe only beside setenv
}

fs::path database_folder() {
  const char* chosen = environment("TZDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/usr/share/zoneinfo";
}

/// Empty if the file is not a zone's.
std::optional<absl::TimeZone> load_zone_file(const fs::path& real_path) {
  if (!fs::is_regular_file(real_path)) {
    return std::nullopt;
  }
  std::ifstream file{real_path, std::ios::binary};
  if (!file) {
    throw std::system_error{errno, std::generic_category(),
                            "tickwheel: cannot read the time zone in " + real_path.string()};
  }
  std::array<char, 4> magic{};
  if (!file.read(magic.data(), magic.size()) || magic != std::array{'T', 'Z', 'i', 'f'}) {
    return std::nullopt;
  }
  file.close();
  absl::TimeZone rules;
  if (!absl::LoadTimeZone(real_path.string(), &rules)) {
    refuse("the time zone in " + real_path.string() + " is damaged, or counts leap seconds");
  }
  return rules;
}

/// False also for a link that leads nowhere.
bool leads_into(const fs::path& database, const fs::path& path) {
  std::error_code failure;
  const fs::path real_path = fs::canonical(path, failure);
  if (failure) {
    return false;
  }
  const fs::path real_database = fs::canonical(database);
  return std::ranges::mismatch(real_database, real_path).in1 == real_database.end();
}

/// The path that the database lists under a name in lower case. A listing has no "." or "..", and
/// no part of the path leads outside.
std::optional<fs::path> listed_path(const fs::path& database, std::string_view name) {
  fs::path found;
  for (std::size_t begin = 0; begin <= name.size();) {
    const std::size_t end = std::min(name.find('/', begin), name.size());
    if (!fs::is_directory(database / found)) {
      return std::nullopt;
    }
    const auto entry = std::find_if(
        fs::directory_iterator{database / found}, {}, [&](const fs::directory_entry& listed) {
          return lower_case(listed.path().filename().string()) == name.substr(begin, end - begin);
        });
    if (entry == fs::directory_iterator{} || !leads_into(database, entry->path())) {
      return std::nullopt;
    }
    found /= entry->path().filename();
    begin = end + 1;
  }
  return found;
}

std::optional<Zone> load_from_database(const fs::path& folder, std::string_view name) {
  // Debian's database has a link of this name to the machine's own setting.
  if (name == "localtime") {
    return std::nullopt;
  }
  const std::optional<fs::path> listed = listed_path(folder, name);
  if (!listed) {
    return std::nullopt;
  }
  const std::optional<absl::TimeZone> rules = load_zone_file(fs::canonical(folder / *listed));
  return rules ? std::optional<Zone>{{listed->generic_string(), *rules}} : std::nullopt;
}

/// Remembers only the zones that it finds, which the size of the database bounds.
std::optional<Zone> named_zone(std::string_view typed) {
  if (typed.size() > longest_zone_name) {
    return std::nullopt;
  }
  const std::string name = lower_case(typed);
  if (name == "utc") {
    return Zone{"UTC", absl::UTCTimeZone()};
  }
  struct Known {
    std::mutex mutex;
    std::map<std::pair<std::string, std::string>, Zone> zones;
  };
  static Known& known = *new Known;  // never destroyed: other threads may outlive main
  const fs::path folder = database_folder();
  std::pair key{folder.string(), name};
  {
    const std::scoped_lock lock{known.mutex};
    if (const auto found = known.zones.find(key); found != known.zones.end()) {
      return found->second;
    }
  }
  std::optional<Zone> zone = load_from_database(folder, name);
  if (zone) {
    const std::scoped_lock lock{known.mutex};
    known.zones.emplace(std::move(key), *zone);
  }
  return zone;
}

/// Whether it starts as a rule of POSIX does, such as JST-9 or <+03>-3: a name and an offset.
bool is_posix_rule(std::string_view setting) {
  const std::string rule = lower_case(setting);
  std::size_t at = rule.starts_with('<') ? rule.find('>') + 1 : rule.find_first_not_of(letters);
  if (at < 3 || at >= rule.size()) {
    return false;
  }
  if (rule[at] == '+' || rule[at] == '-') {
    ++at;
  }
  return digits.find(rule[at]) != std::string_view::npos;
}

/// What the C library uses, except that a bad setting is refused, and not taken for UTC.
Zone local_zone() {
  constexpr std::string_view machine_setting = "/etc/localtime";
  const char* variable = environment("TZ");
  std::string_view setting = variable != nullptr ? variable : machine_setting;
  setting.remove_prefix(setting.starts_with(':') ? 1 : 0);
  if (setting.empty() || (setting == machine_setting && !fs::exists(setting))) {
    return {"local", absl::UTCTimeZone()};
  }
  if (setting.starts_with('/')) {
    if (const auto rules =
            fs::exists(setting) ? load_zone_file(fs::canonical(setting)) : std::nullopt) {
      return {"local", *rules};
    }
  } else if (const std::optional<Zone> zone = named_zone(setting)) {
    return zone->called("local");
  } else if (absl::TimeZone rules;
             is_posix_rule(setting) && absl::LoadTimeZone("libc:localtime", &rules)) {
    tzset();  // NOLINT(concurrency-mt-unsafe): unsafe only beside setenv
    return {"local", rules, Zone::Source::c_library};
  }
  refuse("the local time zone is set to " + in_quotes(setting) +
         (variable != nullptr ? " by TZ" : "") + ", which is not a time zone");
}

}  // namespace

Zone find_zone(std::string_view name) {
  name = trimmed(name);
  if (name.size() <= longest_zone_name && lower_case(name) == "local") {
    return local_zone();
  }
  if (std::optional<Zone> zone = named_zone(name)) {
    return *std::move(zone);
  }
  if (const fs::path folder = database_folder(); !name.empty() && !fs::is_directory(folder)) {
    refuse("the time zone " + in_quotes(name) + " cannot be found: there is no zone database in " +
           folder.string() + "; install tzdata, or set TZDIR");
  }
  refuse("the time zone " + in_quotes(name) +
         " is unknown; use an IANA name such as Europe/Berlin, or UTC or local");
}

}  // namespace tickwheel::detail::calendar
