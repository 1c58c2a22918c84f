#pragma once

// The one way in which another thread reaches a wheel. It marks a Timer and wakes the host, and the
// next advance does the rest.

#include <tickwheel/core/callback.hpp>
#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/list.hpp>
#include <tickwheel/core/detail/node.hpp>

#include <atomic>
#include <cassert>
#include <mutex>
#include <thread>
#include <utility>

namespace tickwheel::detail {

class Interrupts;

/// An Interrupt's places in the two lists of its wheel.
struct EnrolledLink : Link {};
struct RaisedLink : Link {};

/// Lets any thread cut one Timer's wait short, once. `Wheel::clear` raises it too, if its effect is
/// to run the Timer. It is made and destroyed on the wheel's thread, and may outlive the
/// wheel, but not the Timer.
class Interrupt : private EnrolledLink, private RaisedLink {
 public:
  /// What the next advance does with the Timer.
  enum class Effect { run, cancel };

  Interrupt(Interrupts& wheel, OwnedNode& timer, Effect effect) noexcept;
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  /// No `raise` may be in progress.
  ~Interrupt();

  /// From any thread, also while the wheel is being destroyed.
  void raise() noexcept;
  [[nodiscard]] bool was_raised() const noexcept { return was_raised_.load(); }

 private:
  friend class Interrupts;

  OwnedNode& timer_;
  Effect effect_;
  std::atomic<bool> was_raised_{false};
  /// Keeps the wheel from going during a `raise`.
  std::mutex mutex_;
  Interrupts* wheel_;
};

/// A wheel's Interrupts. Only `Interrupt::raise` comes from other threads.
class Interrupts {
 public:
  /// `tell_on_wheel_thread` stands in for a host's `wake`, for a raise on the thread that last
  /// called `claim`. No other thread's `claim` returns while it runs.
  explicit Interrupts(Callback tell_on_wheel_thread) noexcept
      : tell_on_wheel_thread_{std::move(tell_on_wheel_thread)} {
    enrolled_.reset();
    raised_.reset();
  }
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts() { disconnect_all(); }

  [[nodiscard]] TICKWHEEL_INLINE bool any_raised() const noexcept { return any_raised_.load(); }

  /// Once this returns, the old one is not running.
  void set_wake(Callback wake) noexcept {
    const std::lock_guard lock{mutex_};
    std::swap(wake_, wake);
    host_knows_ = false;
  }

  /// Notes that this thread has the wheel now.
  void claim() noexcept {
    if (const auto caller = std::this_thread::get_id(); wheel_thread_.load() != caller) {
      const std::lock_guard lock{mutex_};
      wheel_thread_.store(caller);
    }
  }

  /// Calls `deliver(timer, effect)`, which must run no user code, for each one raised.
  template <class Deliver>
  void collect(Deliver deliver) noexcept {
    const std::lock_guard lock{mutex_};
    raised_.take_all([&](Link& link) {
      link.prev = link.next = &link;
      const auto& interrupt = static_cast<Interrupt&>(static_cast<RaisedLink&>(link));
      deliver(interrupt.timer_, interrupt.effect_);
    });
    note_none_raised();
  }

  void raise_for_clear() noexcept {
    for (Link* link = enrolled_.next; link != &enrolled_; link = link->next) {
      if (Interrupt& interrupt = enrolled(*link); interrupt.effect_ == Interrupt::Effect::run) {
        interrupt.raise();
      }
    }
  }

  /// Once this returns, no other thread can reach the wheel through those there are.
  void disconnect_all() noexcept {
    enrolled_.take_all([](Link& link) {
      const std::lock_guard lock{enrolled(link).mutex_};
      enrolled(link).wheel_ = nullptr;
    });
    collect([](OwnedNode&, Interrupt::Effect) {});
  }

 private:
  friend class Interrupt;

  static Interrupt& enrolled(Link& link) noexcept {
    return static_cast<Interrupt&>(static_cast<EnrolledLink&>(link));
  }

  void add_raised(RaisedLink& link) noexcept {
    const std::lock_guard lock{mutex_};
    raised_.push_back(link);
    any_raised_.store(true);
    if (!host_knows_ && (wake_ || wheel_thread_.load() == std::this_thread::get_id())) {
      host_knows_ = true;
      (wake_ ? wake_ : tell_on_wheel_thread_)();
    }
  }

  void withdraw(RaisedLink& link) noexcept {
    const std::lock_guard lock{mutex_};
    link.unlink();
    if (raised_.empty()) {
      note_none_raised();
    }
  }

  void note_none_raised() noexcept {
    any_raised_.store(false);
    host_knows_ = false;
  }

  /// Written under the mutex, like `wheel_thread_`.
  std::atomic<bool> any_raised_{false};
  std::atomic<std::thread::id> wheel_thread_{};
  List enrolled_;

  std::mutex mutex_;
  List raised_;
  bool host_knows_ = false;
  Callback wake_;
  Callback tell_on_wheel_thread_;
};

inline Interrupt::Interrupt(Interrupts& wheel, OwnedNode& timer, Effect effect) noexcept
    : EnrolledLink{}, RaisedLink{}, timer_{timer}, effect_{effect}, wheel_{&wheel} {
  assert(timer.scheduled());
  wheel.claim();
  wheel.enrolled_.push_back(static_cast<EnrolledLink&>(*this));
}

inline Interrupt::~Interrupt() {
  if (wheel_ == nullptr) {
    return;
  }
  EnrolledLink::unlink();
  if (was_raised()) {
    wheel_->withdraw(*this);
  }
}

inline void Interrupt::raise() noexcept {
  const std::lock_guard lock{mutex_};
  if (!was_raised_.exchange(true) && wheel_ != nullptr) {
    wheel_->add_raised(*this);
  }
}

}  // namespace tickwheel::detail
