#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "model/wheel_driver.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const tickwheel::test::Outcome outcome = tickwheel::test::drive_wheel({data, size});
  if (!outcome.mismatch.empty()) {
    std::fprintf(stderr, "%s\n", outcome.mismatch.c_str());
    std::abort();
  }
  return 0;
}
