#pragma once

#include <tickwheel/adapters/detail/asio_driver.hpp>
#include <tickwheel/core/detail/scope_exit.hpp>
#include <tickwheel/tickwheel.hpp>

#include <memory>
#include <type_traits>
#include <utility>

namespace tickwheel::detail {

/// The callable of a sleep's timer. It posts the handler exactly once: with success when it is run,
/// and with `operation_aborted` when it is dropped, whoever drops it.
template <class Asio, class Handler>
class Sleeper {
 public:
  Sleeper(Handler handler, const typename Asio::Executor& executor) {
    StateAllocator allocator{Asio::allocator_of(handler)};
    State* const state = Traits::allocate(allocator, 1);
    ScopeExit undo{[&] { Traits::deallocate(allocator, state, 1); }};
    state_ = std::construct_at(state, handler, executor);
    undo.dismiss();
  }

  Sleeper(Sleeper&& other) noexcept : state_{std::exchange(other.state_, nullptr)} {}

  ~Sleeper() {
    if (state_ != nullptr) {
      complete(Asio::aborted);
    }
  }

  void operator()() { complete({}); }

 private:
  using ErrorCode = typename Asio::ErrorCode;
  using HandlerExecutor = decltype(Asio::executor_of(std::declval<Handler&>(),
                                                     std::declval<typename Asio::Executor&>()));
  using HandlerAllocator = decltype(Asio::allocator_of(std::declval<Handler&>()));

  struct State {
    State(Handler& from, const typename Asio::Executor& executor)
        : wheel_executor{executor},
          work{Asio::executor_of(from, executor)},
          handler(std::move(from)) {}

    typename Asio::Executor wheel_executor;
    typename Asio::template WorkGuard<HandlerExecutor> work;
    Handler handler;
  };
  using Traits = typename std::allocator_traits<HandlerAllocator>::template rebind_traits<State>;
  using StateAllocator = typename Traits::allocator_type;

  struct Completion {
    using executor_type = HandlerExecutor;
    using allocator_type = HandlerAllocator;

    executor_type get_executor() const noexcept { return executor; }
    allocator_type get_allocator() const noexcept { return Asio::allocator_of(handler); }
    void operator()() { std::move(handler)(error); }

    HandlerExecutor executor;
    Handler handler;
    ErrorCode error;
  };

  /// The memory goes back first, since the handler may own it or want it for the post.
  void complete(ErrorCode error) {
    StateAllocator allocator{Asio::allocator_of(state_->handler)};
    State state = std::move(*state_);
    std::destroy_at(state_);
    Traits::deallocate(allocator, std::exchange(state_, nullptr), 1);
    Asio::post(state.wheel_executor,
               Completion{state.work.get_executor(), std::move(state.handler), error});
  }

  State* state_ = nullptr;
};

/// The initiation of `async_sleep`. A deferred one can outlive the adapter.
template <class Asio>
struct StartSleep {
  using executor_type = typename Asio::Executor;

  executor_type get_executor() const noexcept { return executor; }

  template <class Handler>
  void operator()(Handler&& handler) const {
    std::shared_ptr<Ticket> ticket;
    if (auto slot = Asio::slot_of(handler); slot.is_connected()) {
      ticket = std::make_shared<Ticket>();
      slot.assign(Cancel{driver, ticket});
    }
    Sleeper<Asio, std::decay_t<Handler>> sleeper{std::forward<Handler>(handler), executor};
    if (const auto alive = driver.lock()) {
      alive->schedule(std::move(ticket), alive->deadline_after(delay), std::move(sleeper));
    }
  }

  /// It stays in the slot after the sleep has ended, and is harmless then.
  struct Cancel {
    void operator()(typename Asio::Cancellation type) const {
      if (const auto alive = driver.lock(); alive && type != Asio::Cancellation::none) {
        alive->withdraw(ticket);
      }
    }

    std::weak_ptr<AsioDriver<Asio>> driver;
    std::shared_ptr<Ticket> ticket;
  };

  std::weak_ptr<AsioDriver<Asio>> driver;
  executor_type executor;
  Duration delay;
};

}  // namespace tickwheel::detail
