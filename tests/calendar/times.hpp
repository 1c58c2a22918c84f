#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <ctime>
#include <iomanip>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include <tickwheel/calendar/cron.hpp>

namespace tickwheel::test {

using namespace std::chrono_literals;
using std::chrono::sys_seconds;

/// From "2024-03-31 01:00", with or without seconds.
inline sys_seconds utc(const std::string& text) {
  std::tm parts{};
  std::istringstream in{text + ":00"};
  in >> std::get_time(&parts, "%Y-%m-%d %H:%M:%S");
  EXPECT_FALSE(in.fail()) << text;
  return sys_seconds{std::chrono::seconds{timegm(&parts)}};
}

/// The reverse of `utc`, with seconds only if there are any.
inline std::string shown(std::optional<sys_seconds> time) {
  if (!time) {
    return "never";
  }
  const std::time_t count = time->time_since_epoch().count();
  std::tm parts{};
  std::ostringstream out;
  out << std::put_time(gmtime_r(&count, &parts), count % 60 == 0 ? "%F %R" : "%F %T");
  return out.str();
}

/// The next occurrences in UTC, between commas.
inline std::string coming(const Cron& cron, const std::string& after, int count) {
  std::string list;
  std::optional<sys_seconds> time = utc(after);
  for (; count > 0 && time; --count) {
    time = cron.next(*time);
    list += (list.empty() ? "" : ", ") + shown(time);
  }
  return list;
}

/// Whether making that Cron fails with a message that has `cause` in it.
inline testing::AssertionResult refused(std::string_view expression, std::string_view zone,
                                        std::string_view cause) {
  try {
    const Cron cron{expression, zone};
    return testing::AssertionFailure() << "accepted as " << cron.expression() << ' ' << cron.zone();
  } catch (const std::invalid_argument& error) {
    const bool names_cause = std::string_view{error.what()}.find(cause) != std::string_view::npos;
    return testing::AssertionResult{names_cause} << error.what();
  }
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs beside these

/// Sets a variable of the environment, or with null removes it, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_{name} {
    if (const char* old = std::getenv(name)) {
      old_ = old;
    }
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(old_ ? old_->c_str() : nullptr); }

 private:
  void set(const char* value) const {
    value != nullptr ? setenv(name_, value, 1) : unsetenv(name_);
    tzset();
  }

  const char* name_;
  std::optional<std::string> old_;
};

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace tickwheel::test
