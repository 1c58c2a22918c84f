#pragma once

// A cell runs in a child process. That gives it a fresh heap, and lets the kernel end it at the
// cap wherever it is, with no look at the clock in any timed loop.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include "compare/compare.hpp"

namespace tool::compare {

/// Hands a cell's results to the parent as they come, so that they outlast the cap.
class Reporter {
 public:
  /// Small enough for a pipe to carry whole or not at all.
  struct State {
    std::array<std::optional<double>, figure_names.size()> figures{};
    std::optional<std::uint64_t> fired{};
    std::optional<Status> status{};
    std::array<char, 256> reason{};
  };

  explicit Reporter(int pipe) : pipe_(pipe) {}

  /// Replaces any earlier value.
  void set(Figure figure, double value);
  /// Keeps the lowest value, since noise only ever adds time.
  void offer(Figure figure, double value);
  void set_fired(std::uint64_t fired) { state_.fired = fired; }
  /// From here on the cap makes no difference: it can only cut short a repetition.
  void conclude(Status status, const std::string& reason = {});

 private:
  void send() const;

  int pipe_;
  State state_;
};

/// `work` concludes with `complete`, or throws: `std::out_of_range` is a scheme's refusal, and
/// anything else a failure.
Outcome run_isolated(Duration cap, const std::function<void(Reporter&)>& work);

}  // namespace tool::compare
