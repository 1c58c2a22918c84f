#include "job.hpp"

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
  Job(TimerTable& table, TimerTable::Ticket ticket)
      : table_{table.shared_from_this()}, ticket_{ticket} {}
  Job(Job&& other) noexcept
      : table_{std::move(other.table_)}, ticket_{std::exchange(other.ticket_, {})} {}
  Job& operator=(Job&&) = delete;

  ~Job() {
    if (ticket_.cell == nullptr) {
      return;
    }
    if (handover_here != nullptr && handover_here->ticket == ticket_) {
      handover_here->dropped = true;
    } else {
      table_->redeem(ticket_, dropped_job());
    }
  }

  void operator()() noexcept {
    if (ticket_.cell != nullptr) {
      // The callback may destroy the executor, and this job with it.
      const Lease table = std::move(table_);
      table->redeem(std::exchange(ticket_, {}), nullptr);
    }
  }

 private:
  Lease table_;
  TimerTable::Ticket ticket_;
};

}  // namespace

std::exception_ptr hand_over(TimerTable& table, TimerTable::Ticket ticket,
                             const Executor& executor) noexcept {
  Handover handover{ticket};
  Handover* const outer = std::exchange(handover_here, &handover);
  std::exception_ptr refusal;
  try {
    executor(Job{table, ticket});
  } catch (...) {
    refusal = std::current_exception();
  }
  handover_here = outer;
  return !refusal && handover.dropped ? dropped_job() : refusal;
}

}  // namespace tickwheel::detail
