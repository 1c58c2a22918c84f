#pragma once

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
  /// When to try again, failing a signal.
  struct Pace {
    TimePoint retry_at;
    Duration pause{};
  };

  struct Line {
    std::shared_ptr<const ExecutorOrigin> origin;
    std::shared_ptr<Gauge> gauge;
    /// Those before `first` have left.
    std::vector<TimerTable::Ticket> tickets;
    std::size_t first = 0;
    /// While it is moving.
    Pace pace;
  };

  /// The lines of executors of one type.
  struct Group {
    /// Lines whose executors took a job at the last try, or have yet to start one and so will
    /// signal. Each has its own pace.
    std::list<Line> moving;
    /// The others take turns at one pace, so that the cost of trying them is bounded however many
    /// they are, and falls on no other type.
    std::list<Line> stalled;
    Pace pace;
    std::map<std::string_view, Line*> by_bytes;
  };

  enum class Outcome { emptied, out_of_budget, signal_to_come, room_soon, stalled };

  [[nodiscard]] Line* find(const ExecutorOrigin& origin) noexcept;
  Line& open(const std::shared_ptr<const ExecutorOrigin>& origin);
  void stall_first(Group& group, std::list<Line>& lines) noexcept;
  void serve_moving(Group& group, TimePoint now) noexcept;
  void serve_stalled(Group& group) noexcept;
  Outcome serve_first(Group& group, std::list<Line>& lines, std::size_t& budget) noexcept;
  Outcome drain(Line& line, std::size_t& budget) noexcept;
  void drop_withdrawn() noexcept;

  TimerTable& table_;
  std::map<const void*, Group> groups_;
  std::size_t waiting_ = 0;
  /// `TimerTable::withdrawn` when the lines last had no withdrawn run.
  std::size_t withdrawn_before_ = 0;
};

}  // namespace tickwheel::detail
