// When a connection gives up on its peer. Each timeout looks at the socket first, because the loop
// may have been blocked since it last polled.

#include <algorithm>
#include <utility>

#include "net/tcp_connection.hpp"

namespace tickwheel::detail {

// The idle and close timeouts

std::optional<Delay> TcpConnection::timeout() const noexcept {
  return is_open() ? set_->options().idle_timeout : set_->options().close_timeout;
}

void TcpConnection::note_traffic() {
  if (const std::optional<Delay> limit = timeout()) {
    if (!timer_.touch()) {
      timer_.start(*limit);
    }
    deadline_ = timer_.deadline().value_or(TimePoint::max());
  }
}

// The kernel may have been feeding a slow reader without waking us. Any progress schedules the
// timer again.
void TcpConnection::on_timer() {
  const auto stalled = [this] { return has_socket() && !timer_.scheduled(); };
  // The little room that a stuck peer left long ago is no progress, so ask as the loop would.
  if (stalled() && !output_.empty() && is_writable(socket_.get())) {
    flush();
  }
  if (stalled() && wants_input()) {
    read();
  }
  if (stalled()) {
    extend_if_kernel_progressed();
  }
  if (stalled()) {
    end(is_open() ? CloseReason::idle : CloseReason::close_timeout);
  }
}

void TcpConnection::extend_if_kernel_progressed() {
  const std::optional<Delay> limit = timeout();
  if (!limit || acknowledged_ == written_) {
    return;
  }
  const std::optional<Delivery> state = delivery(socket_.get());
  if (!state) {
    return;
  }
  // A queued FIN counts as a byte too.
  const std::uint64_t acknowledged =
      written_ - std::min<std::uint64_t>(written_, state->unacknowledged);
  if (acknowledged <= acknowledged_) {
    return;
  }
  acknowledged_ = acknowledged;

  // Progress that cannot be told from our own last write is that write, which is counted already.
  const TimePoint now = timers().now();
  const TimePoint progress = now - state->stalled_for;
  const TimePoint last_traffic = deadline_ - limit->duration();
  if (progress <= last_traffic + 2 * Delivery::precision) {
    return;
  }
  deadline_ = saturating_add(std::min(now, progress + Delivery::precision), limit->duration());
  timer_.start_at(deadline_);
}

// The request timeout

TcpConnection::Request::Request(TcpConnection& owner, Delay limit)
    : timeout{limit},
      timer{owner.timers(),
            Lasting{[&owner] { owner.handle([&] { owner.on_request_overdue(); }); }}} {}

void TcpConnection::request_received() noexcept {
  if (request_) {
    request_->state = Request::State::none;
    request_->timer.cancel();
  }
}

// Called after the handlers, so that a request which arrives in one piece never starts the timer.
void TcpConnection::time_request() {
  if (request_ && request_->state == Request::State::begun && !congested_) {
    request_->timer.start(request_->timeout);
    request_->state = Request::State::timed;
  }
}

// The peer of a congested connection is not read, which is not its delay.
void TcpConnection::suspend_request() noexcept {
  if (request_ && request_->state == Request::State::timed) {
    request_->timer.cancel();
    request_->state = Request::State::begun;
  }
}

// Only what has arrived by now is read, so that a peer cannot stay by sending without end; and
// one read more, which finds the end of the input.
void TcpConnection::on_request_overdue() {
  const auto overdue = [this] {
    return request_ && request_->state == Request::State::timed && !request_->timer.scheduled();
  };
  for (std::size_t waiting = unread_bytes(socket_.get()) + 1; waiting > 0 && overdue();) {
    const std::size_t got = read();
    waiting = got == 0 ? 0 : waiting - std::min(waiting, got);
  }
  if (overdue()) {
    end(CloseReason::request_timeout);
  }
}

// The heartbeat

TcpConnection::Pulse::Pulse(TcpConnection& owner, const HeartbeatOptions& options)
    : heartbeat{lasting, owner.timers(), options,
                [&owner] { owner.handle([&] { owner.on_ping(); }); },
                [&owner] { owner.handle([&] { owner.on_pings_missed(); }); }} {
  heartbeat.start();
}

void TcpConnection::on_ping() {
  if (peer_is_alive_unheard()) {
    pulse_->heartbeat.touch();
  }
  if (const auto& handler = set_->handlers().on_ping) {
    handler(*this);
  }
  if (pulse_) {
    pulse_->ping_end = written_ + output_.size();
  }
}

// A congested connection has to drain to be read.
void TcpConnection::on_pings_missed() {
  pulse_->heard = peer_is_alive_unheard();
  if (!output_.empty() && is_writable(socket_.get())) {
    flush();
  }
  if (pulse_ && wants_input()) {
    read();
  }
  if (!pulse_) {
    return;
  }
  if (pulse_->heard) {
    pulse_->heartbeat.start();
    on_ping();  // in place of this beat's; missing it will not count
  } else {
    end(CloseReason::heartbeat_timeout);
  }
}

// A peer cannot answer a ping that is still queued behind our own output, nor be heard while we are
// too congested to read. Then making room for some of that output counts instead, and so does input
// that piles up. Acknowledgements do not: a hung process's kernel sends those too.
bool TcpConnection::peer_is_alive_unheard() {
  const std::uint64_t sent = written_ - unsent_bytes(socket_.get());
  const std::size_t unread = congested_ ? unread_bytes(socket_.get()) : 0;
  const bool took_output = std::exchange(pulse_->sent, sent) < sent;
  const bool sent_input = std::exchange(pulse_->unread, unread) < unread;
  return sent_input || (took_output && (congested_ || sent < pulse_->ping_end));
}

}  // namespace tickwheel::detail
