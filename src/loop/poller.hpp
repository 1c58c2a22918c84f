#pragma once

#include <tickwheel/adapters/detail/fork_watch.hpp>
#include <tickwheel/loop/watcher.hpp>

#include <sys/epoll.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "callback_meter.hpp"
#include "file_descriptor.hpp"

namespace tickwheel::detail {

/// An epoll instance, its watchers, and the batch of events that it last reported.
///
/// The kernel is given no pointers. An event names a descriptor and a generation, which changes
/// whenever that number is watched anew, so an event cannot reach a later watcher or a dead one.
class Poller {
 public:
  Poller();
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;

  /// Tells the remaining watchers that their loop is gone.
  ~Poller();

  /// Whether this is a forked child, which shares the epoll set with its parent.
  [[nodiscard]] bool inherited() const noexcept { return fork_watch_.inherited(); }
  void refuse_if_inherited() const;

  /// Lets each new edge of `fd` end a `wait`, with no callback.
  void wake_on(int fd);

  void add(Watcher& watcher, Interest interest);
  void set_interest(Watcher& watcher, Interest interest);
  void remove(Watcher& watcher) noexcept;

  /// Whether any watcher has an interest.
  [[nodiscard]] bool is_watching() const noexcept { return watched_ != 0; }

  /// Takes every ready descriptor as the new batch. `wait` first sleeps until there is one, or a
  /// signal arrives.
  void poll();
  void wait();

  [[nodiscard]] std::size_t batch_size() const noexcept { return batch_size_; }

  /// Calls the watchers of the batch. After an exception, the next call goes on with the rest.
  void dispatch(CallbackMeter& meter);

 private:
  struct Slot {
    Watcher* watcher = nullptr;  // not null exactly while that watcher has an interest
    std::uint32_t generation = 0;
  };

  Slot& slot_of(const Watcher& watcher) noexcept;
  [[nodiscard]] Watcher* watcher_of(const epoll_event& event) const noexcept;
  void control(int operation, int fd, std::uint32_t events, std::uint64_t key);
  void watch(Watcher& watcher, Interest interest);
  void unwatch(Watcher& watcher) noexcept;
  bool collect(int timeout_ms);
  void shed_lost_registrations() noexcept;
  void call(Watcher& watcher, Ready ready);

  FileDescriptor epoll_;
  ForkWatch fork_watch_;
  Watcher* first_ = nullptr;  // of all watchers, with an interest or not
  std::vector<Slot> slots_;   // by descriptor number
  std::size_t watched_ = 0;   // slots that hold a watcher
  std::vector<int> wake_sources_;
  /// A descriptor was closed while it was watched. If a duplicate is open, the kernel goes on
  /// reporting it, and there is no number left to take it out by.
  bool may_have_lost_registration_ = false;

  std::vector<epoll_event> batch_;  // has room for every descriptor at once
  std::size_t batch_size_ = 0;
  std::size_t dispatched_ = 0;

  const ReadyHandler* running_ = nullptr;
  std::unique_ptr<ReadyHandler> orphan_;  // the running handler, if its watcher is gone
};

}  // namespace tickwheel::detail
