#include "calendar/text.hpp"

#include <algorithm>
#include <cstddef>
#include <stdexcept>

namespace tickwheel::detail::calendar {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') {
      letter = static_cast<char>(letter - 'A' + 'a');
    }
  }
  return lower;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t most_shown = 80;
  constexpr std::string_view hex = "0123456789abcdef";
  std::string shown = "'";
  for (const char letter : text.substr(0, most_shown)) {
    if (letter >= ' ' && letter <= '~') {
      shown += letter;
    } else {
      const auto byte = static_cast<unsigned char>(letter);
      shown += {'\\', 'x', hex[byte / 16U], hex[byte % 16U]};
    }
  }
  return shown + (text.size() > most_shown ? "...'" : "'");
}

void refuse(const std::string& why) { throw std::invalid_argument{"tickwheel: " + why}; }

}  // namespace tickwheel::detail::calendar
