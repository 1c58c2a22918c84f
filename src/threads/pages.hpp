#pragma once

#include <cstddef>
#include <span>

/// Memory straight from the system, which can take it back and yet leave its addresses readable.
namespace tickwheel::detail::pages {

[[nodiscard]] std::size_t size() noexcept;

/// Throws `std::bad_alloc`. A page costs nothing until it is written.
[[nodiscard]] std::span<std::byte> allocate(std::size_t bytes);
void release(std::span<std::byte> memory) noexcept;

/// Gives back the pages that lie wholly in `part`. Until one is written again, it reads as it did
/// or as zeros.
void discard(std::span<std::byte> part) noexcept;

}  // namespace tickwheel::detail::pages
