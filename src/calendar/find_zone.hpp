#pragma once

#include <string_view>

#include "calendar/zone.hpp"

namespace tickwheel::detail::calendar {

/// By an IANA name, "UTC" or "local", in any letter case and with any spaces round it. Throws
/// `std::invalid_argument` if there is no such zone, and `std::runtime_error` if it is unreadable.
Zone find_zone(std::string_view name);

}  // namespace tickwheel::detail::calendar
