// libFuzzer's entry. The input is an expression, then optionally '|' and a zone. Anything may be
// refused, with a printable message. What is accepted must be a consistent schedule.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string_view>

#include <tickwheel/calendar/cron.hpp>

namespace {

using std::chrono::seconds;
using std::chrono::sys_seconds;
using tickwheel::Cron;

void require(bool holds, const char* what) {
  if (!holds) {
    std::fprintf(stderr, "not so: %s\n", what);
    std::abort();
  }
}

std::optional<Cron> accepted(std::string_view expression, std::string_view zone) {
  try {
    return Cron{expression, zone};
  } catch (const std::invalid_argument& error) {
    const std::string_view message = error.what();
    require(
        std::ranges::all_of(message, [](char letter) { return letter >= ' ' && letter <= '~'; }),
        "the message is printable");
    return std::nullopt;
  }
}

void check_from(const Cron& cron, sys_seconds after) {
  const std::optional<sys_seconds> next = cron.next(after);
  require(Cron{cron.expression(), cron.zone()}.next(after) == next, "its text means the same");
  if (next) {
    require(*next > after, "the next occurrence is later");
    require(cron.next(*next - seconds{1}) == next, "it is also next a second before");
    const sys_seconds half_way{
        seconds{std::midpoint(after.time_since_epoch().count(), next->time_since_epoch().count())}};
    require(cron.next(half_way) == next, "and half-way there");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input{reinterpret_cast<const char*>(data), size};
  const std::size_t bar = input.find('|');
  const std::optional<Cron> cron =
      accepted(input.substr(0, bar),
               bar == std::string_view::npos ? "Europe/Berlin" : input.substr(bar + 1));
  if (cron) {
    const auto chance = static_cast<std::int64_t>(std::hash<std::string_view>{}(input));
    require(Cron{cron->expression(), "UTC"}.next({}).has_value(), "it matches some time");
    check_from(*cron, sys_seconds{seconds{chance % 5'000'000'000}});
    // Round both changes in Berlin in 2025, and anywhere at all.
    check_from(*cron, sys_seconds{seconds{1'743'296'400 + chance % 7200}});
    check_from(*cron, sys_seconds{seconds{1'761'440'400 + chance % 7200}});
    check_from(*cron, sys_seconds{seconds{chance}});
  }
  return 0;
}
