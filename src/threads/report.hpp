#pragma once

#include <tickwheel/core/callback.hpp>
#include <tickwheel/threads/executor.hpp>

#include <exception>

namespace tickwheel::detail {

/// Passes `error` to `handler` or, if that is empty, describes it on `stderr`.
void report(const ErrorHandler& handler, const std::exception_ptr& error) noexcept;

/// Calls `callback`, and reports what it throws.
void call_and_report(Callback& callback, const ErrorHandler& handler) noexcept;

}  // namespace tickwheel::detail
