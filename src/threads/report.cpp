#include "report.hpp"

#include <cstdio>

namespace tickwheel::detail {

void report(const ErrorHandler& handler, const std::exception_ptr& error) noexcept {
  if (handler) {
    handler(error);
    return;
  }
  constexpr const char* line = "tickwheel: a callback failed, and no on_error is set: %s\n";
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    std::fprintf(stderr, line, exception.what());
  } catch (...) {
    std::fprintf(stderr, line, "an exception of unknown type");
  }
}

void call_and_report(Callback& callback, const ErrorHandler& handler) noexcept {
  try {
    callback();
  } catch (...) {
    report(handler, std::current_exception());
  }
}

}  // namespace tickwheel::detail
