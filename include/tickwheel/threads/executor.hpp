#pragma once

#include <tickwheel/core/callback.hpp>

#include <exception>
#include <functional>

namespace tickwheel {

/// Takes a job, to be called on any thread. It should not block: it is called on the thread that
/// runs the timers. To refuse, it throws, or destroys the job uncalled.
using Executor = std::function<void(Callback job)>;

/// Receives what a callback has thrown, on that callback's thread, and so perhaps on several at
/// once. If it throws, the program terminates. An empty one stands for a line on `stderr`.
using ErrorHandler = std::function<void(std::exception_ptr error)>;

}  // namespace tickwheel
