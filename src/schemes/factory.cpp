#include <tickwheel/schemes/detail/place.hpp>
#include <tickwheel/schemes/factory.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "schemes/basic_wheel.hpp"
#include "schemes/hashed.hpp"
#include "schemes/heap.hpp"
#include "schemes/hierarchical.hpp"
#include "schemes/lazy_heap.hpp"
#include "schemes/linux_wheel.hpp"
#include "schemes/manager.hpp"
#include "schemes/refusals.hpp"
#include "schemes/skip_list.hpp"
#include "schemes/sorted_list.hpp"
#include "schemes/tree.hpp"
#include "schemes/unordered_list.hpp"
#include "schemes/wheel_manager.hpp"

namespace tickwheel {
namespace {

using namespace detail::scheme;
using Made = std::unique_ptr<TimerManager>;

WheelOptions common_options(const ManagerOptions& options) {
  const Duration finest =
      options.geometry ? options.geometry->levels().front().interval : WheelOptions{}.resolution;
  const Duration resolution = options.resolution.value_or(finest);
  if (resolution <= Duration::zero()) {
    refuse("the resolution must be positive");
  }
  if (options.geometry && resolution != finest) {
    refuse("the resolution, " + to_text(resolution) + ", is not the geometry's finest interval, " +
           to_text(finest));
  }
  return {.resolution = resolution, .clock = options.clock, .max_timers = options.max_timers};
}

template <class Structure>
Made make_plain(const ManagerOptions& options) {
  return std::make_unique<Manager<Structure>>(common_options(options));
}

Made make_basic_wheel(const ManagerOptions& options) {
  constexpr Duration::rep default_ticks = 65'536;
  const WheelOptions common = common_options(options);
  const Duration tick = common.resolution;
  const Duration span =
      options.span.value_or(tick * std::min(default_ticks, Duration::max() / tick));
  if (span < tick || std::cmp_greater(span / tick, most_slots)) {
    refuse("the span of basic-wheel must be 1 to " + std::to_string(most_slots) + " ticks of " +
           to_text(tick) + ", not " + to_text(span));
  }
  return std::make_unique<Manager<BasicWheel>>(common, span, tick);
}

template <class Structure>
Made make_hashed(const ManagerOptions& options) {
  if (options.slots < 1 || options.slots > most_slots) {
    refuse("a hashed wheel must have 1 to " + std::to_string(most_slots) + " slots, not " +
           std::to_string(options.slots));
  }
  return std::make_unique<Manager<Structure>>(common_options(options), options.slots);
}

Made make_hierarchical(const ManagerOptions& options) {
  // Only the counts are used, so the default suits any resolution.
  const Geometry geometry = options.geometry.value_or(Geometry::preset("classic"));
  std::vector<std::size_t> slots;
  for (const Geometry::Level& level : geometry.levels()) {
    slots.push_back(level.slots);
  }
  return std::make_unique<Manager<Hierarchical>>(common_options(options), slots);
}

Made make_wheel(const ManagerOptions& options) {
  return std::make_unique<WheelManager>(common_options(options));
}

struct Recipe {
  Made (*make)(const ManagerOptions&);
  SchemeInfo info;
};

// Name, description, and the costs of a start, a stop, a tick and an expiry.
constexpr std::array<Recipe, 12> recipes{{
    {make_plain<UnorderedList>,
     {"unordered-list", "scheme 1: one list, scanned at every tick", "O(1)", "O(1)", "O(n)", "O(1)",
      "", /*linear=*/true}},
    {make_plain<SortedList>,
     {"sorted-list", "scheme 2: one list in order of deadlines", "O(n)", "O(1)", "O(1)", "O(1)", "",
      /*linear=*/true}},
    {make_plain<Heap>,
     {"heap", "scheme 3: an indexed 4-ary min-heap", "O(log n)", "O(log n)", "O(1)", "O(log n)"}},
    {make_plain<LazyHeap>,
     {"lazy-heap", "scheme 3: a binary min-heap that skips cancelled entries", "O(log n)", "O(1)",
      "O(1)", "O(log n)"}},
    {make_plain<Tree>,
     {"tree", "scheme 3: the standard library's red-black tree", "O(log n)", "O(1)", "O(1)", "O(1)",
      "", /*linear=*/false, /*ordered=*/true}},
    {make_plain<SkipList>,
     {"skip-list", "scheme 3: a skip list, linked both ways", "O(log n)", "O(1)", "O(1)", "O(1)",
      "", /*linear=*/false, /*ordered=*/true}},
    {make_basic_wheel,
     {"basic-wheel", "scheme 4: one slot for each tick of its span", "O(1)", "O(1)", "O(1)", "O(1)",
      "refuses a delay or a period beyond its span"}},
    {make_hashed<HashedSorted>,
     {"hashed-sorted", "scheme 5: a ring of sorted lists", "O(n/slots)", "O(1)", "O(1)", "O(1)", "",
      /*linear=*/true}},
    {make_hashed<Hashed>,
     {"hashed", "scheme 6: a ring of unordered lists, as in BSD callouts and Netty", "O(1)", "O(1)",
      "O(n/slots)", "O(1)", "", /*linear=*/true}},
    {make_hierarchical,
     {"hierarchical", "scheme 7: levels of wheels, cascading a slot at a time", "O(levels)", "O(1)",
      "O(1)", "O(levels)"}},
    {make_plain<LinuxWheel>,
     {"linux", "the kernel's wheel: 9 levels of 64 slots, no cascading", "O(1)", "O(1)", "O(1)",
      "O(1)", "late by less than 8/63 of the delay, and so not in order"}},
    {make_wheel,
     {"tickwheel", "the production Wheel: levels of wheels, cascading ahead of time", "O(1)",
      "O(1)", "O(1)", "O(1)"}},
}};

constexpr auto catalogue = [] {
  std::array<SchemeInfo, recipes.size()> infos;
  std::ranges::transform(recipes, infos.begin(), &Recipe::info);
  return infos;
}();

}  // namespace

std::span<const SchemeInfo> schemes() noexcept { return catalogue; }

std::unique_ptr<TimerManager> make_timer_manager(std::string_view scheme,
                                                 const ManagerOptions& options) {
  std::string known;
  for (const Recipe& recipe : recipes) {
    if (recipe.info.name == scheme) {
      return recipe.make(options);
    }
    known.append(known.empty() ? "" : ", ").append(recipe.info.name);
  }
  refuse("no scheme is called '" + std::string{scheme} + "'; there are " + known);
}

std::optional<detail::Place> detail::place_of(const TimerManager& manager, TimerId id) {
  const auto* hierarchical = dynamic_cast<const Manager<Hierarchical>*>(&manager);
  if (hierarchical == nullptr) {
    refuse<std::logic_error>("only the hierarchical scheme has levels and slots to show");
  }
  const Entry* entry = hierarchical->find_in_structure(id);
  return entry == nullptr ? std::nullopt
                          : std::optional{hierarchical->structure().place_of(*entry)};
}

}  // namespace tickwheel
