#include <tickwheel/schemes/geometry.hpp>

#include <array>
#include <chrono>
#include <string>
#include <utility>

#include "schemes/refusals.hpp"

namespace tickwheel {
namespace {

using namespace std::chrono_literals;
using detail::scheme::refuse;
using detail::scheme::to_text;

/// Divides, because the product may overflow.
bool is_one_turn(Duration interval, const Geometry::Level& below) {
  return interval % below.interval == 0ns && std::cmp_equal(interval / below.interval, below.slots);
}

/// From 1 ms upwards.
Geometry stacked(std::initializer_list<int> slots) {
  std::vector<Geometry::Level> levels;
  Duration interval = 1ms;
  for (const int count : slots) {
    levels.push_back({static_cast<std::size_t>(count), interval});
    interval *= count;
  }
  return Geometry{std::move(levels)};
}

}  // namespace

Geometry::Geometry(std::vector<Level> levels) : levels_{std::move(levels)} {
  if (levels_.empty()) {
    refuse("a geometry needs at least one level");
  }
  for (std::size_t index = 0; index < levels_.size(); ++index) {
    const auto [slots, interval] = levels_[index];
    const std::string level = "level " + std::to_string(index) + " of the geometry";
    if (slots < 2 || slots > detail::scheme::most_slots) {
      refuse(level + " must have 2 to " + std::to_string(detail::scheme::most_slots) +
             " slots, not " + std::to_string(slots));
    }
    if (interval <= 0ns) {
      refuse(level + " must have a positive interval, not " + to_text(interval));
    }
    if (index > 0 && !is_one_turn(interval, levels_[index - 1])) {
      const Level& below = levels_[index - 1];
      refuse(level + " must have an interval of one turn of the level below, " +
             std::to_string(below.slots) + " x " + to_text(below.interval) + ", not " +
             to_text(interval));
    }
  }
}

Geometry Geometry::preset(std::string_view name) {
  if (name == "classic") {
    return stacked({256, 64, 64, 64, 64});
  }
  if (name == "clock") {
    return Geometry{{{60, 1s}, {60, 1min}, {24, 1h}, {100, 24h}}};
  }
  if (name == "tokio") {
    return stacked({64, 64, 64, 64, 64, 64});
  }
  refuse("no geometry is called '" + std::string{name} + "'; there are classic, clock and tokio");
}

std::span<const std::string_view> Geometry::preset_names() noexcept {
  static constexpr std::array<std::string_view, 3> names{"classic", "clock", "tokio"};
  return names;
}

}  // namespace tickwheel
