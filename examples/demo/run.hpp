#pragma once

#include <optional>

#include "demo/report.hpp"

namespace demo {

/// Runs an echo server and the timers on one loop in this process and the clients in another,
/// printing progress. A sound server has `plan.idle` as its `server_idle_timeout`.
Report run(const Plan& plan, std::optional<Duration> server_idle_timeout);

}  // namespace demo
