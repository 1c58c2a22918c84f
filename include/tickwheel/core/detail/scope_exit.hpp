#pragma once

#include <tickwheel/core/detail/compiler.hpp>

#include <utility>

namespace tickwheel::detail {

/// Runs an action when the scope ends. Unlike try and catch, it compiles with exceptions off.
template <class Action>
class ScopeExit {
 public:
  explicit ScopeExit(Action action) noexcept : action_{std::move(action)} {}
  ScopeExit(const ScopeExit&) = delete;
  ScopeExit& operator=(const ScopeExit&) = delete;
  TICKWHEEL_INLINE ~ScopeExit() {
    if (active_) {
      action_();
    }
  }

  void dismiss() noexcept { active_ = false; }

 private:
  Action action_;
  bool active_ = true;
};

}  // namespace tickwheel::detail
