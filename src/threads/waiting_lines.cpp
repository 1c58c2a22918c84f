#include "waiting_lines.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <new>
#include <utility>

namespace tickwheel::detail {
namespace {

// The pause doubles for as long as no executor of the group takes a job. The usual one is for lines
// that expect a signal, or have not had their turn.
constexpr Duration shortest_pause = std::chrono::microseconds{50};
constexpr Duration usual_pause = std::chrono::milliseconds{1};
constexpr Duration longest_pause = std::chrono::milliseconds{10};

// The most work for one group in one turn of the host.
constexpr std::size_t runs_per_turn = 1024;
constexpr std::size_t full_lines_per_turn = 16;

/// Removes the first `gone`, and gives back most of the room that is unused.
void trim(std::vector<TimerTable::Ticket>& tickets, std::size_t gone) noexcept {
  tickets.erase(tickets.begin(), tickets.begin() + static_cast<std::ptrdiff_t>(gone));
  if (tickets.capacity() > 4 * tickets.size() + runs_per_turn) {
    tickets.shrink_to_fit();
  }
}

}  // namespace

void WaitingLines::send(TimerTable::Ticket ticket) noexcept {
  const std::shared_ptr<const Route> route = table_.route_of(ticket);
  if (!route) {
    return;
  }
  Line* line = find(*route->executor.origin_);
  if (line == nullptr && hand_over(table_, ticket, route->executor, nullptr)) {
    return;
  }
  try {
    (line != nullptr ? *line : open(route->executor.origin_)).tickets.push_back(ticket);
    ++waiting_;
  } catch (const std::bad_alloc&) {
    table_.refuse(ticket, std::current_exception());
  }
}

WaitingLines::Line* WaitingLines::find(const ExecutorOrigin& origin) noexcept {
  const auto group = groups_.find(origin.type);
  if (group == groups_.end()) {
    return nullptr;
  }
  const auto line = group->second.by_bytes.find(origin.bytes);
  return line != group->second.by_bytes.end() ? line->second : nullptr;
}

// If it throws, it leaves at most an empty group, which `retry` removes.
WaitingLines::Line& WaitingLines::open(const std::shared_ptr<const ExecutorOrigin>& origin) {
  if (empty()) {
    withdrawn_before_ = table_.withdrawn();
  }
  Group& group = groups_[origin->type];
  std::list<Line> fresh(1);
  Line& line = fresh.front();
  line.origin = origin;
  line.gauge = std::make_shared<Gauge>();
  line.gauge->room = group.room;
  group.by_bytes.emplace(origin->bytes, &line);

  const TimePoint soon = saturating_add(table_.now(), shortest_pause);
  group.retry_at = group.turns.empty() ? soon : std::min(group.retry_at, soon);
  group.pause = shortest_pause;
  group.turns.splice(group.turns.end(), fresh);
  return line;
}

void WaitingLines::retry() noexcept {
  if (empty()) {
    return;
  }
  if (table_.withdrawn() - withdrawn_before_ > waiting_ / 2) {
    drop_withdrawn();
  }
  const TimePoint now = table_.now();
  for (auto& [type, group] : groups_) {
    const bool signalled = group.room->exchange(false);
    if (signalled || group.retry_at <= now) {
      take_turns(group, signalled);
    }
  }
  std::erase_if(groups_, [](const auto& entry) { return entry.second.turns.empty(); });
}

void WaitingLines::take_turns(Group& group, bool signalled) noexcept {
  std::size_t budget = runs_per_turn;
  std::size_t unvisited = group.turns.size();
  std::size_t full = 0;
  bool must_poll = false;
  for (; unvisited != 0 && budget != 0 && full != full_lines_per_turn; --unvisited) {
    Line& line = group.turns.front();
    const Stop stop = drain(line, budget);
    if (stop == Stop::emptied) {
      group.by_bytes.erase(line.origin->bytes);
      group.turns.pop_front();
    } else {
      ++full;
      must_poll |= stop == Stop::full;
      group.turns.splice(group.turns.end(), group.turns, group.turns.begin());
    }
  }
  if (signalled || budget != runs_per_turn) {
    group.pause = must_poll ? shortest_pause : usual_pause;
  } else {
    group.pause = std::min(2 * group.pause, unvisited != 0 ? usual_pause : longest_pause);
  }
  group.retry_at = saturating_add(table_.now(), budget == 0 ? Duration::zero() : group.pause);
}

WaitingLines::Stop WaitingLines::drain(Line& line, std::size_t& budget) noexcept {
  Gauge& gauge = *line.gauge;
  gauge.low_mark.store(Gauge::never);
  for (; line.first != line.tickets.size() && budget != 0; ++line.first, --waiting_, --budget) {
    const TimerTable::Ticket ticket = line.tickets[line.first];
    const std::shared_ptr<const Route> route = table_.route_of(ticket);
    if (route && !hand_over(table_, ticket, route->executor, line.gauge)) {
      break;
    }
  }
  if (line.first == line.tickets.size()) {
    return Stop::emptied;
  }
  if (line.first > line.tickets.size() / 2) {
    trim(line.tickets, std::exchange(line.first, 0));
  }
  if (budget == 0) {
    return Stop::out_of_budget;
  }
  // This sets the mark and then reads the count; a job lowers the count and then reads the mark.
  const std::size_t low_mark = gauge.jobs.load() / 2;
  gauge.low_mark.store(low_mark);
  return gauge.jobs.load() > low_mark ? Stop::full_until_signal : Stop::full;
}

// Otherwise they would pile up behind a run whose executor never has room.
void WaitingLines::drop_withdrawn() noexcept {
  withdrawn_before_ = table_.withdrawn();
  waiting_ = 0;
  for (auto& [type, group] : groups_) {
    for (Line& line : group.turns) {
      trim(line.tickets, std::exchange(line.first, 0));
      std::erase_if(line.tickets, [](TimerTable::Ticket ticket) { return !ticket.is_owed(); });
      trim(line.tickets, 0);
      waiting_ += line.tickets.size();
      if (line.tickets.empty()) {
        group.by_bytes.erase(line.origin->bytes);
      }
    }
    group.turns.remove_if([](const Line& line) { return line.tickets.empty(); });
  }
}

TimePoint WaitingLines::next_retry() const noexcept {
  TimePoint first = TimePoint::max();
  for (const auto& [type, group] : groups_) {
    first = std::min(first, group.retry_at);
  }
  return first;
}

void WaitingLines::clear() noexcept {
  waiting_ = 0;
  const auto last_owners = std::exchange(groups_, {});  // of captures, which may call back in
}

}  // namespace tickwheel::detail
