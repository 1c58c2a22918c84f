#pragma once

#include <tickwheel/core/detail/compiler.hpp>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace tickwheel::detail {

/// Every refusal goes through here: an exception or, where they are off, a message and an abort.
template <class Error>
[[noreturn]] TICKWHEEL_COLD void fail(const char* message) {
#if defined(__cpp_exceptions)
  throw Error{message};
#else
  std::fputs(message, stderr);
  std::fputc('\n', stderr);
  std::abort();
#endif
}

}  // namespace tickwheel::detail
