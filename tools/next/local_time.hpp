#pragma once

// Times in the zone of a Cron, as people write them.

#include <tickwheel/calendar/cron.hpp>

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace tool::next {

using std::chrono::local_seconds;
using std::chrono::sys_seconds;
using tickwheel::Cron;

/// How far the zone's clocks are ahead of UTC.
std::chrono::seconds offset_at(const Cron& cron, sys_seconds time);

/// When the zone's clocks show `time`: never, once or twice, in order.
std::vector<sys_seconds> instants_showing(const Cron& cron, local_seconds time);

/// `now`, or a date with or without a time and an offset. Throws `BadInput`, also for a local time
/// that the zone skips or repeats.
sys_seconds parse_time(std::string_view text, const Cron& cron);

/// `format` is for `strftime`, and names no zone.
std::string format_time(local_seconds time, const char* format);
std::string format_time(sys_seconds time, const char* format);

/// `+02:00`, with seconds only if it has any.
std::string format_offset(std::chrono::seconds offset);

}  // namespace tool::next
