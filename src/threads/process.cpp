#include "process.hpp"

#include <stdexcept>
#include <system_error>

#if !defined(_WIN32)
#include <pthread.h>
#endif

namespace tickwheel::detail {

constinit std::atomic<std::uint32_t> HomeProcess::forks{0};

HomeProcess::HomeProcess() {
#if !defined(_WIN32)
  // Not a guarded static, whose lock a fork could inherit. Counting a fork twice does no harm.
  static constinit std::atomic<bool> watching{false};
  if (!watching.load()) {
    if (const int error = pthread_atfork(nullptr, nullptr, [] { ++forks; }); error != 0) {
      throw std::system_error(error, std::generic_category(), "tickwheel: pthread_atfork");
    }
    watching.store(true);
  }
#endif
}

void HomeProcess::refuse_another() const {
  if (is_another()) {
    throw std::runtime_error(
        "tickwheel: this object was made before a fork and works only in the parent; make a new "
        "one in the child");
  }
}

}  // namespace tickwheel::detail
