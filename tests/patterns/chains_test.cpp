// Chains in which the end of one link ends the next. No pattern may follow them by recursion.

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>

#include <tickwheel/patterns.hpp>

#include "core/rig.hpp"

namespace tickwheel::test {
namespace {

struct Chain : ClockRig {
  struct Ending {
    void operator()() const { chain->visit(link); }

    Chain* chain;
    int link;
  };
  using LinkValue = std::optional<OnRelease<Ending>>;
  using Links = ExpiringMap<int, LinkValue>;

  // Counts the link, and ends the next unless that would be recursion.
  void visit(int link) {
    ASSERT_FALSE(std::exchange(inside, true)) << "recursion at link " << link;
    ++visits.at(static_cast<std::size_t>(link));
    if (link + 1 < length) {
      end_link(link + 1);
    }
    inside = false;
  }

  void begin(int links, std::function<void(int)> end) {
    length = links;
    visits.assign(static_cast<std::size_t>(links), 0);
    end_link = std::move(end);
  }

  [[nodiscard]] bool each_visited_once() const { return std::ranges::count(visits, 1) == length; }

  OnRelease<Ending> capture(int link) { return OnRelease{Ending{this, link}}; }

  void fill_with_expired() {
    map->clear();
    for (int link = 0; link < length; ++link) {
      map->insert_or_assign(link, {});
    }
    time.reading += 10ms;
  }

  int length = 0;
  bool inside = false;
  std::vector<int> visits;
  std::function<void(int)> end_link;
  std::unique_ptr<Links> map = std::make_unique<Links>(
      wheel, ExpiringMapOptions{.ttl = 10ms}, [this](int link, LinkValue&) { visit(link); });
};

TEST_F(Chain, OnExpireErasesTheNextOfSixtyThousand) {
  begin(60'000, [&](int link) { EXPECT_FALSE(map->erase(link)); });
  fill_with_expired();
  wheel.advance();
  EXPECT_TRUE(each_visited_once());
  EXPECT_TRUE(map->empty() && wheel.empty());
}

TEST_F(Chain, EveryWayToComeUponTheNextReportsItBeforeTheFirstCallReturns) {
  for (const auto& way : std::vector<std::function<void(int)>>{
           [&](int link) { EXPECT_EQ(map->find(link), nullptr); },
           [&](int link) { EXPECT_FALSE(map->touch(link)); },
           [&](int link) { EXPECT_FALSE(map->take(link)); },
           [&](int link) {
             EXPECT_TRUE(map->insert_or_assign(link, {}) && map->contains(link));
           }}) {
    begin(100, way);
    fill_with_expired();
    way(0);
    EXPECT_TRUE(each_visited_once());
    EXPECT_EQ(map->size(), wheel.size());
  }
}

TEST_F(Chain, ValuesThatWaitForTheirReportSurviveExceptions) {
  std::string reported;
  ExpiringMap<char, int> letters{
      wheel, {.ttl = 10ms}, [&](char key, int) {
        reported += key;
        if (key == 'a') {
          EXPECT_FALSE(letters.erase('d') || letters.erase('c') || letters.erase('b'));
        }
        throw std::runtime_error{"failed"};
      }};
  for (const char key : {'a', 'b', 'c', 'd'}) {
    letters.insert_or_assign(key, 0);
  }
  for (std::size_t left = 4; left != 0; --left) {
    EXPECT_EQ(letters.size(), left);
    time.reading += 10ms;
    EXPECT_THROW(wheel.advance(), std::runtime_error);
  }
  EXPECT_EQ(reported, "adcb");
  EXPECT_TRUE(letters.empty() && wheel.empty());
}

TEST_F(Chain, ValuesThatWaitForTheirReportGoSilentlyWithTheMapOrTheWheel) {
  for (const auto& drop : std::vector<std::function<void()>>{
           [&] { map->clear(); }, [&] { wheel.clear(); }, [&] { map.reset(); }}) {
    begin(3, [&](int link) {
      map->erase(link);
      drop();
      EXPECT_TRUE(!map || map->empty());
    });
    fill_with_expired();
    map->erase(0);
    EXPECT_EQ(visits, (std::vector{1, 0, 0}));
    EXPECT_TRUE(wheel.empty());
  }
}

TEST_F(Chain, OnExpireMayAdvanceTheWheel) {
  int reports = 0;
  ExpiringMap<int, int> numbers{wheel, {.ttl = 10ms}, [&](int key, int) {
                                  ++reports;
                                  if (key == 0) {
                                    numbers.erase(2);
                                    wheel.advance();
                                  }
                                }};
  for (const int key : {0, 1, 2, 3}) {
    numbers.insert_or_assign(key, 0);
  }
  time.reading += 10ms;
  numbers.erase(0);
  EXPECT_EQ(reports, 4);
  EXPECT_TRUE(numbers.empty() && wheel.empty());
}

TEST_F(Chain, TheDestructorOfAValueErasesOrReplacesTheNext) {
  for (const auto& way : std::vector<std::function<void(int)>>{
           [&](int link) { EXPECT_TRUE(map->erase(link)); },
           [&](int link) { EXPECT_FALSE(map->insert_or_assign(link, {})); }}) {
    begin(100, way);
    for (int link = 0; link < length; ++link) {
      map->insert_or_assign(link, capture(link));
    }
    way(0);
    EXPECT_TRUE(each_visited_once());
  }
}

TEST_F(Chain, TheDestructorOfACaptureCancelsTheNextKey) {
  KeyedTimers<int> keyed{wheel};
  begin(100, [&](int link) { EXPECT_TRUE(keyed.cancel(link)); });
  for (int link = 0; link < length; ++link) {
    keyed.schedule_after(link, 1h, [held = capture(link)] {});
  }
  keyed.cancel(0);
  EXPECT_TRUE(each_visited_once());
  EXPECT_TRUE(wheel.empty());
}

TEST_F(Chain, TheDestructorOfACaptureCancelsTheNextOfAGroupOrSchedulesAndClearsIt) {
  TimerGroup group{wheel};
  const auto add = [&](int link) { return group.schedule_after(1h, [held = capture(link)] {}); };
  std::vector<TimerId> ids;
  begin(100, [&](int link) { EXPECT_TRUE(wheel.cancel(ids.at(static_cast<std::size_t>(link)))); });
  for (int link = 0; link < length; ++link) {
    ids.push_back(add(link));
  }
  end_link(0);
  EXPECT_TRUE(each_visited_once());

  begin(100, [&](int link) {
    add(link);
    group.clear();
  });
  end_link(0);
  EXPECT_TRUE(each_visited_once());
  EXPECT_TRUE(wheel.empty());
}

TEST_F(Chain, AttemptsThatFailAtOnceFollowEachOtherOnTheWheel) {
  Wheel manual{{.clock = manual_time}};
  std::optional<Retry::Attempt> under_way;
  begin(100, [&](int) { EXPECT_TRUE(under_way->fail()); });
  int link = 0;
  Retry retry{manual,
              {.backoff = {.first = 0s}, .max_attempts = 10},
              [&](const Retry::Attempt& attempt) {
                under_way = attempt;
                visit(link++);
              },
              [&](RetryResult) { retry.start(); }};
  retry.start();
  manual.advance_by(1s);
  EXPECT_TRUE(each_visited_once());
}

}  // namespace
}  // namespace tickwheel::test
