// Whom an id belongs to, and its integer form.
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "core/rig.hpp"

namespace tickwheel::test {
namespace {

using Ids = ManualRig;

TEST_F(Ids, OfAnotherWheelReachNoTimer) {
  Wheel other{{.clock = manual_time}};
  for (int count = 0; count < 1000; ++count) {
    wheel.schedule_after(1ms, [] {});
    const TimerId foreign = other.schedule_after(1ms, [] {});
    EXPECT_FALSE(wheel.deadline(foreign) || wheel.reschedule_after(foreign, 1h) ||
                 wheel.cancel(foreign));
  }
  EXPECT_EQ(wheel.advance_by(1ms), 1000U);
}

TEST_F(Ids, OfAnEarlierWheelInTheSamePlaceReachNoTimer) {
  std::optional<Wheel> reborn;
  TimerId stale;
  for (int life = 0; life < 20; ++life) {
    const TimerId id =
        reborn.emplace(WheelOptions{.clock = manual_time}).schedule_after(1ms, [] {});
    EXPECT_FALSE(reborn->cancel(std::exchange(stale, id)));
  }
}

TEST_F(Ids, GoThroughAnIntegerAndBack) {
  static_assert(TimerId{}.to_integer() == 0 && TimerId::from_integer(0) == TimerId{});
  const std::uint64_t number = wheel.schedule_after(1ms, [] {}).to_integer();
  EXPECT_NE(number, 0U);
  EXPECT_TRUE(wheel.cancel(TimerId::from_integer(number)));
}

TEST_F(Ids, MadeUpFromNumbersNearARealOneReachNoFreeNode) {
  const TimerId gone = wheel.schedule_after(1ms, [] {});
  wheel.cancel(gone);
  for (const std::uint64_t generations : {0U, 1U}) {
    for (std::uint64_t low = 0; low < 4096; ++low) {
      const std::uint64_t high = (gone.to_integer() >> 32) + generations;
      ASSERT_FALSE(wheel.cancel(TimerId::from_integer(high << 32 | low)));
    }
  }
  EXPECT_FALSE(wheel.cancel(TimerId::from_integer(UINT64_MAX)));
  EXPECT_EQ(wheel.stats().cancelled, 1U);
}

}  // namespace
}  // namespace tickwheel::test
