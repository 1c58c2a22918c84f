#include "next/local_time.hpp"

#include <array>
#include <cstring>
#include <ctime>
#include <optional>

#include "common/parse.hpp"

namespace tool::next {
namespace {

struct TypedTime {
  local_seconds shown;
  std::optional<std::chrono::seconds> offset;
};

std::optional<TypedTime> read_time(const std::string& text) {
  std::tm parts{};
  const char* rest = text.c_str();
  const auto take = [&](const char* format) {
    std::tm attempt = parts;
    const char* end = strptime(rest, format, &attempt);
    if (end != nullptr) {
      parts = attempt;
      rest = end;
    }
    return end != nullptr;
  };
  // A year of fewer digits is more likely a day, in a date that is written the other way round.
  if (!take("%Y-%m-%d") || parts.tm_year + 1900 < 1000) {
    return std::nullopt;
  }
  const bool has_time = take("T%H:%M") || take(" %H:%M");
  if (has_time && take(":%S") && take(".")) {
    rest += std::strspn(rest, "0123456789");  // no run falls within a second
  }
  // In 2025-03-30-09:00, the end is more likely a time than an offset.
  const bool has_offset = take(has_time ? " %z" : " Z") || take(" UTC");
  const std::chrono::year_month_day date =
      std::chrono::year{parts.tm_year + 1900} / (parts.tm_mon + 1) / parts.tm_mday;
  if (!take(" ") || *rest != '\0' || !date.ok() ||
      std::chrono::abs(std::chrono::seconds{parts.tm_gmtoff}) >= std::chrono::days{1}) {
    return std::nullopt;
  }
  return TypedTime{
      std::chrono::local_days{date} + std::chrono::hours{parts.tm_hour} +
          std::chrono::minutes{parts.tm_min} + std::chrono::seconds{parts.tm_sec},
      has_offset ? std::optional{std::chrono::seconds{parts.tm_gmtoff}} : std::nullopt};
}

}  // namespace

std::chrono::seconds offset_at(const Cron& cron, sys_seconds time) {
  return cron.local_time(time).time_since_epoch() - time.time_since_epoch();
}

std::vector<sys_seconds> instants_showing(const Cron& cron, local_seconds time) {
  constexpr std::chrono::hours more_than_any_offset{26};
  const sys_seconds as_utc{time.time_since_epoch()};
  std::vector<sys_seconds> instants;
  for (const sys_seconds near : {as_utc - more_than_any_offset, as_utc + more_than_any_offset}) {
    const sys_seconds instant = as_utc - offset_at(cron, near);
    if (cron.local_time(instant) == time && (instants.empty() || instants[0] != instant)) {
      instants.push_back(instant);
    }
  }
  return instants;
}

sys_seconds parse_time(std::string_view text, const Cron& cron) {
  if (text == "now") {
    return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  }
  const std::optional<TypedTime> typed = read_time(std::string{text});
  if (!typed) {
    throw BadInput(text,
                   "is not a time; write 2025-03-30, '2025-03-30 09:00' or 2025-03-30T09:00Z");
  }
  if (typed->offset) {
    return sys_seconds{typed->shown.time_since_epoch()} - *typed->offset;
  }
  const std::vector<sys_seconds> instants = instants_showing(cron, typed->shown);
  if (instants.empty()) {
    throw BadInput(text, "is skipped by the clocks in " + cron.zone() +
                             "; give another time, or add Z or an offset");
  }
  if (instants.size() > 1) {
    throw BadInput(text, "comes twice in " + cron.zone() + "; add " +
                             format_offset(offset_at(cron, instants[0])) + " or " +
                             format_offset(offset_at(cron, instants[1])));
  }
  return instants[0];
}

std::string format_time(local_seconds time, const char* format) {
  const std::time_t count = time.time_since_epoch().count();
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, gmtime_r(&count, &parts))};
}

std::string format_time(sys_seconds time, const char* format) {
  return format_time(local_seconds{time.time_since_epoch()}, format);
}

std::string format_offset(std::chrono::seconds offset) {
  return (offset.count() < 0 ? '-' : '+') + format_time(local_seconds{std::chrono::abs(offset)},
                                                        offset.count() % 60 == 0 ? "%R" : "%T");
}

}  // namespace tool::next
