#pragma once

#include <array>
#include <cassert>
#include <chrono>
#include <cstddef>
#include <optional>

namespace tickwheel::detail {

/// The occurrences that have run, as a few spans of time that cover them all.
///
/// The last one alone would keep any from running twice. But a clock that was years ahead for a
/// moment would then silence the schedule for years. So the longest gaps between runs stay open.
class RunHistory {
 public:
  using Time = std::chrono::sys_seconds;

  /// The end of the span that covers `time`; empty if none does.
  [[nodiscard]] std::optional<Time> covered_until(Time time) const noexcept {
    for (std::size_t index = 0; index < size_; ++index) {
      if (spans_[index].first <= time && time <= spans_[index].last) {
        return spans_[index].last;
      }
    }
    return std::nullopt;
  }

  void add(Time time) noexcept {
    assert(!covered_until(time));
    std::size_t place = size_++;
    for (; place > 0 && spans_[place - 1].first > time; --place) {
      spans_[place] = spans_[place - 1];
    }
    spans_[place] = {time, time};
    if (size_ == spans_.size()) {
      close_shortest_gap(place);
    }
  }

 private:
  struct Span {
    Time first;
    Time last;
  };

  /// The gap after the newest run stays open, since that is where the schedule goes on.
  void close_shortest_gap(std::size_t newest) noexcept {
    const auto gap_after = [&](std::size_t index) {
      return index == newest ? Time::duration::max() : spans_[index + 1].first - spans_[index].last;
    };
    std::size_t shortest = 0;
    for (std::size_t index = 1; index + 1 < size_; ++index) {
      shortest = gap_after(index) < gap_after(shortest) ? index : shortest;
    }
    spans_[shortest].last = spans_[shortest + 1].last;
    for (std::size_t index = shortest + 1; index + 1 < size_; ++index) {
      spans_[index] = spans_[index + 1];
    }
    --size_;
  }

  std::array<Span, 5> spans_{};  // in order; the last is room for `add`
  std::size_t size_ = 0;
};

}  // namespace tickwheel::detail
