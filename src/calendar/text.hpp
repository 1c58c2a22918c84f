#pragma once

// Text as people type it. Nothing here depends on the locale.

#include <string>
#include <string_view>

namespace tickwheel::detail::calendar {

inline constexpr std::string_view spaces = " \t\r\n\v\f";
inline constexpr std::string_view digits = "0123456789";

std::string_view trimmed(std::string_view text);

std::string lower_case(std::string_view text);

/// For a message: in quotes, cut short if it is long, and with all but printable ASCII as `\xNN`.
std::string in_quotes(std::string_view text);

/// Throws `std::invalid_argument`.
[[noreturn]] void refuse(const std::string& why);

}  // namespace tickwheel::detail::calendar
