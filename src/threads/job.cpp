#include "job.hpp"

#include <exception>
#include <stdexcept>
#include <utility>

namespace tickwheel::detail {
namespace {

/// A call of an executor that is in progress. One that throws destroys the job on the way out, and
/// the job must then keep quiet, so that the one report names the cause.
struct Handover {
  TimerTable::Ticket ticket;
  bool dropped = false;
};

thread_local Handover* handover_here = nullptr;

std::exception_ptr dropped_job() noexcept {
  try {
    throw std::runtime_error("tickwheel: an executor destroyed a timer's job without calling it");
  } catch (...) {  // that, or std::bad_alloc
    return std::current_exception();
  }
}

class Job {
 public:
  Job(TimerTable& table, TimerTable::Ticket ticket, std::shared_ptr<Gauge> gauge)
      : table_{table.shared_from_this()}, ticket_{ticket}, gauge_{std::move(gauge)} {
    if (gauge_) {
      gauge_->jobs.fetch_add(1);
    }
  }
  Job(Job&& other) noexcept
      : table_{std::move(other.table_)},
        ticket_{std::exchange(other.ticket_, {})},
        gauge_{std::move(other.gauge_)} {}
  Job& operator=(Job&&) = delete;

  ~Job() {
    if (ticket_.cell == nullptr) {
      return;
    }
    leave_queue();
    if (handover_here != nullptr && handover_here->ticket == ticket_) {
      handover_here->dropped = true;
    } else {
      table_->redeem(ticket_, dropped_job());
    }
  }

  void operator()() noexcept {
    if (ticket_.cell != nullptr) {
      leave_queue();
      // The callback may destroy the executor, and this job with it.
      const Lease table = std::move(table_);
      table->redeem(std::exchange(ticket_, {}), nullptr);
    }
  }

 private:
  void leave_queue() noexcept {
    if (!gauge_) {
      return;
    }
    const std::size_t jobs = gauge_->jobs.fetch_sub(1) - 1;
    if (jobs == gauge_->low_mark.load() && !gauge_->room.exchange(true)) {
      table_->wake();
    }
  }

  Lease table_;
  TimerTable::Ticket ticket_;
  std::shared_ptr<Gauge> gauge_;
};

}  // namespace

bool hand_over(TimerTable& table, TimerTable::Ticket ticket, const Executor& executor,
               const std::shared_ptr<Gauge>& gauge) noexcept {
  Handover handover{ticket};
  Handover* const outer = std::exchange(handover_here, &handover);
  bool full = false;
  std::exception_ptr refusal;
  try {
    executor(Job{table, ticket, gauge});
    refusal = handover.dropped ? dropped_job() : nullptr;
  } catch (const std::length_error&) {
    full = true;
  } catch (...) {
    refusal = std::current_exception();
  }
  handover_here = outer;
  if (refusal) {
    table.refuse(ticket, refusal);
  }
  return !full;
}

}  // namespace tickwheel::detail
