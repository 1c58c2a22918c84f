#pragma once

#include <cstddef>

namespace tickwheel::test {

/// Calls of `operator new` made by this thread so far.
std::size_t allocations() noexcept;

/// Bytes that `operator new` has handed out, on any thread, and not got back.
std::size_t allocated_bytes() noexcept;

/// While it lives, this thread's allocations fail, after the first `allowed` of them.
class OutOfMemory {
 public:
  explicit OutOfMemory(std::size_t allowed = 0) noexcept;
  OutOfMemory(const OutOfMemory&) = delete;
  OutOfMemory& operator=(const OutOfMemory&) = delete;
  ~OutOfMemory();
};

}  // namespace tickwheel::test
