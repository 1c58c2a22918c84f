#pragma once

#include <cstddef>
#include <cstdint>
#include <typeindex>  // the lightest header that declares std::hash

namespace tickwheel {

class TimerId;

namespace detail {
constexpr std::uint64_t to_bits(TimerId id) noexcept;
constexpr TimerId to_id(std::uint64_t bits) noexcept;
}  // namespace detail

/// Names one timer of the object that issued it, and never another. `TimerId{}` names no timer.
class TimerId {
 public:
  friend constexpr bool operator==(TimerId, TimerId) noexcept = default;

 private:
  friend constexpr std::uint64_t detail::to_bits(TimerId id) noexcept;
  friend constexpr TimerId detail::to_id(std::uint64_t bits) noexcept;

  std::uint64_t bits_ = 0;
};

constexpr std::uint64_t detail::to_bits(TimerId id) noexcept { return id.bits_; }

constexpr TimerId detail::to_id(std::uint64_t bits) noexcept {
  TimerId id;
  id.bits_ = bits;
  return id;
}

}  // namespace tickwheel

template <>
struct std::hash<tickwheel::TimerId> {
  std::size_t operator()(tickwheel::TimerId id) const noexcept {
    // Ids differ in a few bits of each half. Mix them, for tables that use only the low bits.
    const std::uint64_t mixed = tickwheel::detail::to_bits(id) * 0x9E37'79B9'7F4A'7C15;
    return static_cast<std::size_t>(mixed ^ (mixed >> 32));
  }
};
