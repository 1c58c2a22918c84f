#pragma once

#include <tickwheel/core/time.hpp>

namespace tickwheel {

/// Like `steady_time`, but it keeps counting while the machine is suspended.
TimePoint boot_time() noexcept;

}  // namespace tickwheel
