#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "calendar/pattern.hpp"

namespace tickwheel::detail::calendar {

struct Expression {
  Pattern pattern;
  /// The fields, with one space between them.
  std::string text;
  /// From a `CRON_TZ=` prefix. It points into the text that was parsed.
  std::optional<std::string_view> zone;
};

/// Throws `std::invalid_argument`, with the field and the cause.
Expression parse(std::string_view text);

}  // namespace tickwheel::detail::calendar
