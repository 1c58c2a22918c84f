#pragma once

#include <cstdint>
#include <ctime>

namespace bench {

/// Reads the raw monotonic clock, which no contender uses and virtual time leaves alone.
class Stopwatch {
 public:
  std::int64_t nanoseconds() const { return read() - started_; }

 private:
  static std::int64_t read() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return std::int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
  }

  std::int64_t started_ = read();
};

/// Makes the compiler assume that anything may have read and written `object`, as the rest of a
/// program would between two operations. Without it, an inlined cancel can erase an inlined add.
template <class T>
inline void observe(T& object) {
  asm volatile("" : : "r"(&object) : "memory");
}

}  // namespace bench
