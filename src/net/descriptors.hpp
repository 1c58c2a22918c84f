#pragma once

// How many descriptors the process may still open.

#include <cstddef>

namespace tickwheel::detail {

/// The open-file limit: every new descriptor is below it. At most `INT_MAX`.
std::size_t descriptor_limit() noexcept;

/// Whether `count` descriptors are free below `limit`. `newest` has just been opened, so none below
/// it is free.
bool has_free_descriptors(std::size_t count, int newest, std::size_t limit) noexcept;

}  // namespace tickwheel::detail
