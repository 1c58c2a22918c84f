// The hash table under ExpiringMap and KeyedTimers, at sizes where it grows and shrinks.

#include <algorithm>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <string>
#include <unordered_map>

#include <tickwheel/patterns/expiring_map.hpp>

#include "core/rig.hpp"

namespace tickwheel::test {
namespace {

using TableKey = std::uint64_t;

// Fills and empties a map by random steps, and does the same to a standard one.
template <class Hash>
class TableModel {
 public:
  TableModel(unsigned seed, std::size_t peak) : random_{seed}, peak_{peak} {}

  void run() {
    for (const std::size_t goal : {peak_, peak_ / 50, peak_ / 3, std::size_t{0}}) {
      const bool growing = goal > expected_.size();
      while ((growing ? expected_.size() < goal : expected_.size() > goal) &&
             !testing::Test::HasFailure()) {
        step(growing);
      }
      for (const auto& [key, address] : expected_) {
        ASSERT_EQ(map_.find(key), address);
      }
    }
    EXPECT_GT(reports_, 0U);
  }

 private:
  void step(bool growing) {
    if (random_() % 8 < (growing ? 7U : 1U)) {
      insert(random_() % (4 * peak_));
    } else if (!keys_.empty()) {
      std::swap(keys_[random_() % keys_.size()], keys_.back());
      EXPECT_EQ(map_.erase(keys_.back()), expected_.erase(keys_.back()) == 1);
      keys_.pop_back();
    }
    if (random_() % 32 == 0) {
      wheel_.advance_by(1ms);
    }
    const auto sought = expected_.find(random_() % (4 * peak_));
    EXPECT_TRUE(sought == expected_.end() || map_.find(sought->first) == sought->second);
    EXPECT_EQ(map_.size(), expected_.size());
  }

  void insert(TableKey key) {
    const bool is_new = map_.insert_or_assign(key, ~key, random_() % 8 == 0 ? 3ms : 1h);
    EXPECT_EQ(is_new, expected_.insert_or_assign(key, map_.find(key)).second);
    keys_.push_back(key);
  }

  void on_expire(TableKey key, const TableKey& value) {
    ++reports_;
    EXPECT_EQ(value, ~key);
    EXPECT_EQ(expected_[key], &value);
    expected_.erase(key);
  }

  std::mt19937 random_;
  std::size_t peak_;
  std::size_t reports_ = 0;
  std::vector<TableKey> keys_;
  std::unordered_map<TableKey, const TableKey*> expected_;
  Wheel wheel_{{.clock = manual_time}};
  ExpiringMap<TableKey, TableKey, Hash> map_{
      wheel_, {}, [this](TableKey key, const TableKey& value) { on_expire(key, value); }};
};

TEST(Table, AgreesWithAModelAndMovesNoValue) {
  TableModel<std::hash<TableKey>>{1, 9000}.run();  // five pages of buckets
  for (unsigned seed = 2; seed <= 6; ++seed) {
    TableModel<std::hash<TableKey>>{seed, 300}.run();
  }
}

TEST(Table, AgreesWithAModelWhenHashesAreEqual) {
  struct ThreeHashes {
    std::size_t operator()(TableKey key) const { return static_cast<std::size_t>(key % 3); }
  };
  TableModel<ThreeHashes>{1, 300}.run();
}

struct IgnoreDue {
  void operator()(TableKey, int) const {}
};
using BareMap = detail::TimerMap<TableKey, int, IgnoreDue, std::hash<TableKey>, std::equal_to<>>;

TEST(Table, ConsecutiveKeysFillNeighbouringBuckets) {
  Wheel wheel;
  const BareMap map{wheel, {}};
  int jumps = 0;
  for (TableKey key = 0; key < 2048; ++key) {
    jumps += map.hash_of(key + 1) != map.hash_of(key) + 1 ? 1 : 0;
  }
  EXPECT_LE(jumps, 8);
}

TEST(Table, EachMapSpreadsKeysThatCollideInItsOwnWay) {
  Wheel wheel;
  const BareMap map{wheel, {}};
  const BareMap other{wheel, {}};
  constexpr TableKey keys = 2048;
  for (const TableKey stride : {1U << 8, 2357U, 85'229U, 1U << 11, 1U << 20}) {
    std::vector<int> chains(keys);
    int shared = 0;
    for (TableKey key = 0; key < keys * stride; key += stride) {
      ++chains[map.hash_of(key) % keys];
      shared += map.hash_of(key) % keys == other.hash_of(key) % keys ? 1 : 0;
    }
    // By chance, either fails less than once in 10^12 runs.
    EXPECT_LT(std::ranges::max(chains), 20) << "stride " << stride;
    EXPECT_LT(shared, 20) << "stride " << stride;
  }
}

TEST(Table, HoldsLargeAndOveralignedValues) {
  struct alignas(32) Large {
    std::string name;
    char bytes[1500];
  };
  Wheel wheel{{.clock = manual_time}};
  ExpiringMap<int, Large> map{wheel};
  for (const int key : {1, 2, 3}) {
    map.insert_or_assign(key, {});
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(map.find(key)) % alignof(Large), 0U);
  }
  EXPECT_EQ(wheel.advance_by(1h), 3U);
}

TEST(Table, AHashOrAMoveThatThrowsChangesNothing) {
  struct NoNegatives {
    std::size_t operator()(int key) const { return key >= 0 ? 0 : throw std::range_error{"hash"}; }
  };
  struct Brittle {
    explicit Brittle(bool breaks_when_moved) : breaks{breaks_when_moved} {}
    Brittle(Brittle&& other) noexcept(false)
        : breaks{other.breaks ? throw std::range_error{"move"} : false} {}

    bool breaks;
  };
  Wheel wheel{{.clock = manual_time}};
  ExpiringMap<int, Brittle, NoNegatives> map{wheel};
  map.insert_or_assign(1, Brittle{false});
  const Brittle* const kept = map.find(1);
  EXPECT_THROW(map.insert_or_assign(-1, Brittle{false}, 1s), std::range_error);
  EXPECT_THROW(map.insert_or_assign(1, Brittle{true}, 1s), std::range_error);
  EXPECT_EQ(map.find(1), kept);
  EXPECT_EQ(wheel.advance_by(1h), 1U);
}

}  // namespace
}  // namespace tickwheel::test
