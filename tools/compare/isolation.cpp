#include "compare/isolation.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <new>
#include <stdexcept>

#include <tickwheel/core/clock.hpp>

#include "common/format.hpp"
#include "workloads/lateness.hpp"

namespace tool::compare {
namespace {

using namespace std::chrono_literals;
using bench::checked;

static_assert(sizeof(Reporter::State) <= PIPE_BUF);

/// The child ends itself, so the cap holds even if the parent is gone.
void end_this_process_after(Duration cap) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  timer_t timer{};
  checked(timer_create(CLOCK_MONOTONIC, &event, &timer), "timer_create");
  const itimerspec once{.it_interval = {}, .it_value = {cap / 1s, (cap % 1s).count()}};
  checked(timer_settime(timer, 0, &once, nullptr), "timer_settime");
}

[[noreturn]] void be_child(int pipe, Duration cap, const std::function<void(Reporter&)>& work) {
  Reporter reporter{pipe};
  try {
    end_this_process_after(cap);
    work(reporter);
  } catch (const std::out_of_range& refusal) {
    reporter.conclude(Status::refused, reason_of(refusal));
  } catch (const std::bad_alloc&) {
    reporter.conclude(Status::failed, "out of memory; use a smaller count");
  } catch (const std::exception& error) {
    reporter.conclude(Status::failed, reason_of(error));
  }
  std::_Exit(EXIT_SUCCESS);
}

Reporter::State last_state(int pipe) {
  Reporter::State state;
  // A read that brings nothing leaves the state as it was.
  for (ssize_t size = 1; size > 0 || (size < 0 && errno == EINTR);) {
    size = read(pipe, &state, sizeof state);
  }
  return state;
}

std::string describe_death(int wait_status) {
  if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL) {
    return "its process was killed, perhaps for lack of memory";
  }
  return WIFSIGNALED(wait_status)
             ? "its process died of signal " + std::to_string(WTERMSIG(wait_status))
             : "its process ended with status " + std::to_string(WEXITSTATUS(wait_status));
}

Outcome outcome_of(const Reporter::State& state, int wait_status, bool reached_cap, Duration cap) {
  const bool capped = reached_cap && WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL;
  if (wait_status != 0 && !capped) {
    return {.status = Status::failed, .reason = describe_death(wait_status)};
  }
  Outcome outcome{.status = state.status.value_or(Status::capped), .reason = state.reason.data()};
  if (outcome.status == Status::refused || outcome.status == Status::failed) {
    return outcome;
  }
  if (outcome.status == Status::capped) {
    outcome.reason =
        "stopped after " + format_duration(cap) + ", before all callbacks were counted";
  }
  outcome.fired = state.fired;
  for (std::size_t index = 0; index < state.figures.size(); ++index) {
    if (const std::optional<double> value = state.figures.at(index)) {
      outcome.figures[static_cast<Figure>(index)] = *value;
    }
  }
  return outcome;
}

}  // namespace

void Reporter::set(Figure figure, double value) {
  state_.figures.at(static_cast<std::size_t>(figure)) = value;
  send();
}

void Reporter::offer(Figure figure, double value) {
  set(figure, std::min(value, state_.figures.at(static_cast<std::size_t>(figure)).value_or(value)));
}

void Reporter::conclude(Status status, const std::string& reason) {
  state_.status = status;
  state_.reason = {};
  reason.copy(state_.reason.data(), state_.reason.size() - 1);
  send();
}

void Reporter::send() const {
  if (write(pipe_, &state_, sizeof state_) < 0) {
    std::_Exit(EXIT_FAILURE);  // Nobody is listening.
  }
}

Outcome run_isolated(Duration cap, const std::function<void(Reporter&)>& work) {
  // Left ignored by whoever started us, it would discard the child's status.
  std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  checked(pipe(ends.data()), "pipe");
  const auto [from_child, to_parent] = ends;
  const tickwheel::TimePoint began = tickwheel::steady_time();
  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    close(from_child);
    be_child(to_parent, cap, work);
  }
  close(to_parent);
  const Reporter::State state = last_state(from_child);
  close(from_child);
  int wait_status = 0;
  checked(waitpid(child, &wait_status, 0), "waitpid");
  return outcome_of(state, wait_status, tickwheel::steady_time() - began >= cap, cap);
}

}  // namespace tool::compare
