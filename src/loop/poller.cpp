#include "poller.hpp"

#include <tickwheel/core/detail/scope_exit.hpp>

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <span>
#include <stdexcept>
#include <utility>

namespace tickwheel::detail {
namespace {

constexpr std::uint32_t wake_events = EPOLLIN | EPOLLET;
constexpr unsigned generation_shift = 32;
constexpr std::uint64_t no_watcher_key = std::numeric_limits<std::uint64_t>::max();

std::uint64_t key_of(int fd, std::uint32_t generation) noexcept {
  return std::uint64_t{generation} << generation_shift | static_cast<std::uint32_t>(fd);
}

std::uint32_t events_of(Interest interest) noexcept {
  switch (interest) {
    case Interest::read:
      return EPOLLIN;
    case Interest::write:
      return EPOLLOUT;
    case Interest::read_write:
      return EPOLLIN | EPOLLOUT;
    case Interest::none:
      break;
  }
  return 0;
}

Ready ready_from(std::uint32_t events) noexcept {
  return {.readable = (events & EPOLLIN) != 0,
          .writable = (events & EPOLLOUT) != 0,
          .hung_up = (events & EPOLLHUP) != 0,
          .error = (events & EPOLLERR) != 0};
}

const char* explain_refusal(int error) noexcept {
  switch (error) {
    case EEXIST:
      return "tickwheel: the descriptor already has a watcher in this loop";
    case EPERM:
      return "tickwheel: this kind of descriptor cannot be polled";
    case ENOENT:
      return "tickwheel: the descriptor was closed while it was watched";
    default:
      return "tickwheel: cannot watch the descriptor";
  }
}

template <class T>
void grow_to(std::vector<T>& items, std::size_t size) {
  if (items.size() < size) {
    items.resize(size);
  }
}

}  // namespace

Poller::Poller() : epoll_(check_call(epoll_create1(EPOLL_CLOEXEC), "tickwheel: epoll_create1")) {}

Poller::~Poller() {
  for (Watcher* watcher = first_; watcher != nullptr; watcher = watcher->next_) {
    watcher->poller_ = nullptr;
    watcher->interest_ = Interest::none;
  }
}

void Poller::refuse_if_inherited() const {
  if (inherited()) {
    throw std::logic_error("tickwheel: this loop was made before a fork; the child needs its own");
  }
}

void Poller::wake_on(int fd) {
  grow_to(batch_, watched_ + wake_sources_.size() + 1);
  control(EPOLL_CTL_ADD, fd, wake_events, no_watcher_key);
  wake_sources_.push_back(fd);
}

void Poller::add(Watcher& watcher, Interest interest) {
  set_interest(watcher, interest);
  watcher.poller_ = this;
  watcher.next_ = std::exchange(first_, &watcher);
  if (watcher.next_ != nullptr) {
    watcher.next_->previous_ = &watcher;
  }
}

// An empty event mask would still report hang-ups and errors, so `none` leaves epoll altogether.
void Poller::set_interest(Watcher& watcher, Interest interest) {
  if (interest == watcher.interest_) {
    return;
  }
  if (interest == Interest::none) {
    unwatch(watcher);
  } else if (watcher.interest_ == Interest::none) {
    watch(watcher, interest);
  } else {
    control(EPOLL_CTL_MOD, watcher.fd_, events_of(interest),
            key_of(watcher.fd_, slot_of(watcher).generation));
  }
  watcher.interest_ = interest;
}

void Poller::remove(Watcher& watcher) noexcept {
  if (watcher.interest_ != Interest::none) {
    unwatch(watcher);
  }
  (watcher.previous_ != nullptr ? watcher.previous_->next_ : first_) = watcher.next_;
  if (watcher.next_ != nullptr) {
    watcher.next_->previous_ = watcher.previous_;
  }
  if (watcher.handler_.get() == running_) {
    orphan_ = std::move(watcher.handler_);
  }
}

void Poller::poll() { collect(0); }

void Poller::wait() {
  if (!collect(-1)) {
    // A signal handler, or a stopped process, may have taken any time. What arrived meanwhile must
    // come before the timers that fell due.
    poll();
  }
}

void Poller::dispatch(CallbackMeter& meter) {
  while (dispatched_ < batch_size_) {
    const epoll_event event = batch_[dispatched_++];
    Watcher* const watcher = watcher_of(event);
    if (watcher == nullptr) {
      continue;
    }
    // An earlier callback of this batch may have narrowed the interest.
    const std::uint32_t events =
        event.events & (events_of(watcher->interest_) | EPOLLHUP | EPOLLERR);
    if (events != 0) {
      meter.begin_callback();
      call(*watcher, ready_from(events));
    }
  }
}

Poller::Slot& Poller::slot_of(const Watcher& watcher) noexcept {
  return slots_[static_cast<std::size_t>(watcher.fd_)];
}

Watcher* Poller::watcher_of(const epoll_event& event) const noexcept {
  const std::uint64_t key = event.data.u64;
  if (key == no_watcher_key) {
    return nullptr;
  }
  const Slot& slot = slots_[static_cast<std::uint32_t>(key)];
  return slot.generation == key >> generation_shift ? slot.watcher : nullptr;
}

void Poller::control(int operation, int fd, std::uint32_t events, std::uint64_t key) {
  refuse_if_inherited();
  epoll_event event{.events = events, .data = {.u64 = key}};
  if (epoll_ctl(epoll_.get(), operation, fd, &event) < 0) {
    throw_errno(explain_refusal(errno));
  }
}

void Poller::watch(Watcher& watcher, Interest interest) {
  const auto index = static_cast<std::size_t>(watcher.fd_);
  if (index >= slots_.size()) {
    // A wild number must be refused before it sizes the table.
    check_call(fcntl(watcher.fd_, F_GETFD), explain_refusal(EBADF));
    slots_.resize(index + 1);
  }
  grow_to(batch_, watched_ + wake_sources_.size() + 1);

  Slot& slot = slots_[index];
  control(EPOLL_CTL_ADD, watcher.fd_, events_of(interest),
          key_of(watcher.fd_, slot.generation + 1));
  ++slot.generation;
  if (slot.watcher == nullptr) {
    ++watched_;
  } else {
    // The kernel took the number, so the old watcher's descriptor was closed under it. Destroying
    // that watcher must not undo this registration.
    slot.watcher->interest_ = Interest::none;
    may_have_lost_registration_ = true;
  }
  slot.watcher = &watcher;
}

void Poller::unwatch(Watcher& watcher) noexcept {
  if (!inherited() && epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, watcher.fd_, nullptr) < 0) {
    may_have_lost_registration_ = true;
  }
  slot_of(watcher).watcher = nullptr;
  --watched_;
}

// Returns false if a signal interrupted it.
bool Poller::collect(int timeout_ms) {
  const int count =
      epoll_wait(epoll_.get(), batch_.data(), static_cast<int>(batch_.size()), timeout_ms);
  if (count < 0 && errno != EINTR) {
    throw_errno("tickwheel: epoll_wait");
  }
  batch_size_ = count < 0 ? 0 : static_cast<std::size_t>(count);
  dispatched_ = 0;
  if (may_have_lost_registration_) {
    shed_lost_registrations();
  }
  return count >= 0;
}

// One that is ready would never let the loop sleep, so it is left behind in the old epoll set. If
// the kernel has no room for a new set, the next poll tries again.
void Poller::shed_lost_registrations() noexcept {
  const auto is_lost = [this](const epoll_event& event) {
    return event.data.u64 != no_watcher_key && watcher_of(event) == nullptr;
  };
  if (std::ranges::none_of(std::span{batch_}.first(batch_size_), is_lost)) {
    return;
  }
  FileDescriptor fresh{epoll_create1(EPOLL_CLOEXEC)};
  bool complete = static_cast<bool>(fresh);
  const auto add = [&](int fd, std::uint32_t events, std::uint64_t key) {
    epoll_event event{.events = events, .data = {.u64 = key}};
    if (complete && epoll_ctl(fresh.get(), EPOLL_CTL_ADD, fd, &event) < 0) {
      complete = errno != ENOMEM && errno != ENOSPC;  // otherwise it too has been closed
    }
  };
  for (const int fd : wake_sources_) {
    add(fd, wake_events, no_watcher_key);
  }
  for (const Slot& slot : slots_) {
    if (const Watcher* watcher = slot.watcher) {
      add(watcher->fd_, events_of(watcher->interest_), key_of(watcher->fd_, slot.generation));
    }
  }
  if (complete) {
    epoll_ = std::move(fresh);
    may_have_lost_registration_ = false;
  }
}

void Poller::call(Watcher& watcher, Ready ready) {
  ReadyHandler& handler = *watcher.handler_;
  running_ = &handler;
  const ScopeExit release{[this] {
    running_ = nullptr;
    orphan_.reset();
  }};
  handler(ready);
}

}  // namespace tickwheel::detail
