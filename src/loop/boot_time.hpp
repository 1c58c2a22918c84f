#pragma once

#include <tickwheel/tickwheel.hpp>

namespace tickwheel::detail {

/// Whether the wheel's clock is `boot_time`, of this copy of the library or of any other.
bool reads_boot_time(const Wheel& wheel);

}  // namespace tickwheel::detail
