#include "common/parse.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>

#include "common/format.hpp"

namespace tool {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view digits = "0123456789";
constexpr std::string_view number_characters = "0123456789._";
constexpr std::uint64_t largest = std::numeric_limits<std::int64_t>::max();

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// Removes and returns what comes before `end`.
std::string_view take(std::string_view& text, std::size_t end) {
  const std::string_view head = text.substr(0, end);
  text.remove_prefix(head.size());
  return trimmed(head);
}

std::string_view take_number(std::string_view& text) {
  return take(text, text.find_first_not_of(number_characters));
}

bool is_number(std::string_view number) {
  return number.find_first_of(digits) != std::string_view::npos &&
         std::ranges::count(number, '.') <= 1;
}

struct Product {
  std::uint64_t value = 0;
  bool too_large = false;
  bool too_fine = false;
};

/// A decimal number times `unit`, in integers, so that 0.3s is not a nanosecond short.
Product multiply(std::string_view number, std::uint64_t unit) {
  Product product;
  bool in_fraction = false;
  for (const char character : number) {
    if (character == '.' || character == '_') {
      in_fraction = in_fraction || character == '.';
      continue;
    }
    const auto digit = static_cast<std::uint64_t>(character - '0');
    if (in_fraction) {
      unit = unit % 10 == 0 ? unit / 10 : 0;
      product.too_fine = product.too_fine || (unit == 0 && digit != 0);
    }
    const std::uint64_t shift = in_fraction ? 1 : 10;
    if (product.value > (largest - digit * unit) / shift) {
      return {.too_large = true};
    }
    product.value = product.value * shift + digit * unit;
  }
  return product;
}

std::optional<Duration> time_unit(std::string_view name) {
  struct Unit {
    Duration length;
    std::array<std::string_view, 5> names;
  };
  // The micro sign and the Greek letter look the same, and keyboards give either.
  static constexpr std::array units{
      Unit{1ns, {"ns", "nsec"}},
      Unit{1us, {"us", "usec", "\u00b5s", "\u03bcs"}},
      Unit{1ms, {"ms", "msec"}},
      Unit{1s, {"s", "sec", "secs", "second", "seconds"}},
      Unit{1min, {"m", "min", "mins", "minute", "minutes"}},
      Unit{1h, {"h", "hr", "hrs", "hour", "hours"}},
      Unit{24h, {"d", "day", "days"}},
  };
  for (const Unit& unit : units) {
    if (!name.empty() && std::ranges::count(unit.names, name) != 0) {
      return unit.length;
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> count_unit(std::string_view suffix) {
  constexpr unsigned largest_exponent = 18;
  unsigned exponent = 0;
  if (suffix == "k" || suffix == "K") {
    exponent = 3;
  } else if (suffix == "M") {
    exponent = 6;
  } else if (suffix == "G") {
    exponent = 9;
  } else if (!suffix.empty()) {
    const char* const end = suffix.data() + suffix.size();
    const auto [stop, error] = std::from_chars(suffix.data() + 1, end, exponent);
    if (suffix[0] != 'e' || error != std::errc{} || stop != end || exponent > largest_exponent) {
      return std::nullopt;
    }
  }
  std::uint64_t unit = 1;
  for (; exponent > 0; --exponent) {
    unit *= 10;
  }
  return unit;
}

void refuse_negative(std::string_view text) {
  if (trimmed(text).starts_with('-')) {
    throw BadInput(text, "is negative; leave out the minus sign");
  }
}

}  // namespace

Duration parse_duration(std::string_view text) {
  refuse_negative(text);
  std::string_view rest = trimmed(text);
  Duration total{};
  Duration previous_unit = Duration::max();
  do {
    const std::string_view number = take_number(rest);
    const std::string_view unit_name = take(rest, rest.find_first_of(number_characters));
    if (!is_number(number)) {
      throw BadInput(text, "is not a duration; write it like 250us, 1.5s or 50m45s");
    }
    if (unit_name.empty()) {
      const std::string bare{number};
      throw BadInput(text,
                     "needs a unit after " + bare + ", as in " + bare + "ms or " + bare + "s");
    }
    const std::optional<Duration> unit = time_unit(unit_name);
    if (!unit) {
      throw BadInput(text, "has the unknown unit '" + std::string{unit_name} +
                               "'; use ns, us, ms, s, m, h or d");
    }
    if (*unit >= previous_unit) {
      throw BadInput(text, "must name each unit once, the largest first, as in 1h30m");
    }
    previous_unit = *unit;
    const Product part = multiply(number, static_cast<std::uint64_t>(unit->count()));
    const Duration length{static_cast<Duration::rep>(part.value)};
    if (part.too_large || length > Duration::max() - total) {
      throw BadInput(text, "is too long; stay within 106751d, about 292 years");
    }
    if (part.too_fine) {
      throw BadInput(text, "is finer than a nanosecond; use fewer decimals");
    }
    total += length;
  } while (!rest.empty());
  return total;
}

DurationRange parse_duration_range(std::string_view text) {
  for (const std::string_view separator : {"..", "-", "\u2013"}) {
    if (const std::size_t at = text.find(separator, 1); at != std::string_view::npos) {
      const DurationRange range{parse_duration(text.substr(0, at)),
                                parse_duration(text.substr(at + separator.size()))};
      if (range.shortest > range.longest) {
        throw BadInput(text, "is backwards; write " + format_duration(range.longest) + ".." +
                                 format_duration(range.shortest));
      }
      return range;
    }
  }
  const Duration only = parse_duration(text);
  return {only, only};
}

std::uint64_t parse_count(std::string_view text) {
  refuse_negative(text);
  std::string_view rest = trimmed(text);
  const std::string_view number = take_number(rest);
  const std::optional<std::uint64_t> unit = count_unit(trimmed(rest));
  if (!is_number(number) || !unit) {
    throw BadInput(text, "is not a count; write it like 2500, 100k or 1M");
  }
  const Product count = multiply(number, *unit);
  if (count.too_large) {
    throw BadInput(text, "is too large a count; use a smaller one");
  }
  if (count.too_fine || count.value == 0) {
    throw BadInput(text, "must be a whole number, 1 or more");
  }
  return count.value;
}

std::vector<std::uint64_t> parse_counts(std::string_view text) {
  std::vector<std::uint64_t> counts;
  for (const std::string_view item : split_list(text)) {
    if (!counts.empty() && item.size() == 3 && item[0] == '0') {
      throw BadInput(text, "is ambiguous, as commas separate counts; write 1,000 as 1000 or 1k");
    }
    counts.push_back(parse_count(item));
  }
  std::ranges::sort(counts);
  counts.erase(std::unique(counts.begin(), counts.end()), counts.end());
  return counts;
}

double parse_share(std::string_view text) {
  constexpr std::uint64_t whole = 1'000'000'000'000;
  refuse_negative(text);
  std::string_view rest = trimmed(text);
  const std::string_view number = take_number(rest);
  const std::string_view sign = trimmed(rest);
  if (!is_number(number) || !(sign.empty() || sign == "%")) {
    throw BadInput(text, "is not a share; write it like 0.9 or 90%");
  }
  const Product share = multiply(number, sign.empty() ? whole : whole / 100);
  if (share.too_large || share.value > whole) {
    throw BadInput(text, "is more than all; write a share from 0 to 1, or from 0% to 100%");
  }
  return static_cast<double>(share.value) / static_cast<double>(whole);
}

std::vector<std::string> parse_names(std::string_view text, const std::vector<std::string>& known) {
  if (text == "all") {
    return known;
  }
  std::vector<std::string> names;
  for (const std::string_view name : split_list(text)) {
    if (std::ranges::count(known, name) == 0) {
      throw BadInput(name, "is unknown; choose from " + join(known, ", ") + ", or all");
    }
    if (std::ranges::count(names, name) == 0) {
      names.emplace_back(name);
    }
  }
  return names;
}

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items{take(text, text.find(','))};
  while (!text.empty()) {
    text.remove_prefix(1);
    items.push_back(take(text, text.find(',')));
  }
  return items;
}

}  // namespace tool
