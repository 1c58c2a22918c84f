#pragma once

#include <tickwheel/threads/executor.hpp>

#include <exception>

#include "timer_table.hpp"

namespace tickwheel::detail {

/// Gives `executor` a job that redeems `ticket`: when it is called or, with a refusal, when it is
/// destroyed uncalled. Returns the refusal if there is one at once, for the caller to redeem.
std::exception_ptr hand_over(TimerTable& table, TimerTable::Ticket ticket,
                             const Executor& executor) noexcept;

}  // namespace tickwheel::detail
