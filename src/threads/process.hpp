#pragma once

#if !defined(_WIN32)
#include <tickwheel/adapters/detail/fork_watch.hpp>
#endif

#include <stdexcept>

namespace tickwheel::detail {

/// The process in which an object was made. A forked child has a copy of the object but not of its
/// threads, and its locks may be taken for ever. So the child must leave it alone.
class HomeProcess {
 public:
  /// Throws `std::runtime_error` in a child.
  void refuse_another() const {
    if (is_another()) {
      throw std::runtime_error(
          "tickwheel: this object was made before a fork and works only in the parent; make a new "
          "one in the child");
    }
  }

#if defined(_WIN32)
  static bool is_another() noexcept { return false; }
#else
  [[nodiscard]] bool is_another() const noexcept { return forks_.inherited(); }

 private:
  ForkWatch forks_;
#endif
};

}  // namespace tickwheel::detail
