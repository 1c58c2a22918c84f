#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <vector>

#include "model/wheel_driver.hpp"

namespace tickwheel::test {
namespace {

#ifdef __OPTIMIZE__
constexpr std::uint32_t seeds = 2000;
#else
constexpr std::uint32_t seeds = 600;
#endif

std::vector<std::uint8_t> decisions_for(std::uint32_t seed) {
  std::mt19937 random{seed};
  std::vector<std::uint8_t> bytes(std::size_t{256} << seed % 6);
  for (std::uint8_t& byte : bytes) {
    byte = static_cast<std::uint8_t>(random());
  }
  return bytes;
}

// --gtest_shuffle --gtest_repeat=N tries other seeds; a failure names the one to put here.
std::uint32_t first_seed() {
  const int shuffle_seed = testing::UnitTest::GetInstance()->random_seed();
  return GTEST_FLAG_GET(shuffle) ? static_cast<std::uint32_t>(shuffle_seed) * seeds : 0;
}

TEST(Model, TheWheelAgreesWithAMultimap) {
  std::uint64_t run = 0;
  std::uint64_t cascaded = 0;
  for (std::uint32_t seed = first_seed(); seed < first_seed() + seeds; ++seed) {
    const Outcome outcome = drive_wheel(decisions_for(seed));
    ASSERT_EQ(outcome.mismatch, "") << "seed " << seed;
    run += outcome.run;
    cascaded += outcome.cascaded;
  }
  // Agreement means little if the driver has stopped reaching the wheel's work.
  EXPECT_GT(run, 100 * seeds);
  EXPECT_GT(cascaded, 100 * seeds);
}

}  // namespace
}  // namespace tickwheel::test
