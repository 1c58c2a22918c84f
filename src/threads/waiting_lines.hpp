#pragma once

#include <atomic>
#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "job.hpp"
#include "timer_table.hpp"

namespace tickwheel::detail {

/// The runs that wait for room in their executors, in a line for each. Only the first of a line is
/// offered again: when half of the jobs that the executor took have started, or else after a pause,
/// since others may be filling it too. A waiting timer is `sent`, as one in the executor's queue
/// is, so cancelling and moving it need not know of lines. For the host alone.
class WaitingLines {
 public:
  explicit WaitingLines(TimerTable& table) noexcept : table_{table} {}

  [[nodiscard]] bool empty() const noexcept { return groups_.empty(); }

  /// Hands a claimed run to its executor, or puts it at the end of that one's line.
  void send(TimerTable::Ticket ticket) noexcept;

  /// Hands over a portion of the runs whose executors may have room.
  void retry() noexcept;
  [[nodiscard]] TimePoint next_retry() const noexcept;

  void clear() noexcept;

 private:
  struct Line {
    std::shared_ptr<const ExecutorOrigin> origin;
    std::shared_ptr<Gauge> gauge;
    /// Those before `first` have left.
    std::vector<TimerTable::Ticket> tickets;
    std::size_t first = 0;
  };

  /// The lines of executors of one type. They take turns and share one pause, so that the cost of
  /// retrying is bounded however many they are, and falls on no other type.
  struct Group {
    std::list<Line> turns;
    std::map<std::string_view, Line*> by_bytes;
    std::shared_ptr<std::atomic<bool>> room = std::make_shared<std::atomic<bool>>(false);
    TimePoint retry_at;
    Duration pause{};
  };

  enum class Stop { emptied, out_of_budget, full, full_until_signal };

  [[nodiscard]] Line* find(const ExecutorOrigin& origin) noexcept;
  Line& open(const std::shared_ptr<const ExecutorOrigin>& origin);
  void take_turns(Group& group, bool signalled) noexcept;
  Stop drain(Line& line, std::size_t& budget) noexcept;
  void drop_withdrawn() noexcept;

  TimerTable& table_;
  std::map<const void*, Group> groups_;
  std::size_t waiting_ = 0;
  /// `TimerTable::withdrawn` when the lines last had no withdrawn run.
  std::size_t withdrawn_before_ = 0;
};

}  // namespace tickwheel::detail
