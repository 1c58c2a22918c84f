#pragma once

#include <tickwheel/core/detail/error.hpp>

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <stdexcept>

namespace tickwheel::detail {

/// Tells a forked child from the process that made this. A loop asks in every turn, where `getpid`
/// would cost a system call.
class ForkWatch {
 public:
  ForkWatch() : forks_{&count_forks()} { adopt(); }

  /// From any thread.
  [[nodiscard]] bool inherited() const noexcept { return home_.load() != forks_->load(); }

  void adopt() noexcept { home_.store(forks_->load()); }

 private:
  using Count = std::atomic<std::uint32_t>;

  static const Count& count_forks() {
    static constinit Count forks{0};
    // Not a guarded static, whose lock a fork could inherit. Counting twice does no harm.
    static constinit std::atomic<bool> counting{false};
    if (!counting.load()) {
      if (::pthread_atfork(nullptr, nullptr, [] { ++forks; }) != 0) {
        fail<std::runtime_error>("tickwheel: pthread_atfork has no memory");
      }
      counting.store(true);
    }
    return forks;
  }

  const Count* forks_;  // each shared library may have a count of its own
  Count home_;
};

}  // namespace tickwheel::detail
