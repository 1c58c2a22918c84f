#pragma once

#include <tickwheel/core/clock.hpp>
#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/time.hpp>

#include <cstdint>

namespace tickwheel::detail {

/// The processor's counter, and the clock that it is measured against. `count` does not wait for
/// earlier instructions unless a `fence` comes before it.
struct CycleCounter {
  static TimePoint now() noexcept { return steady_time(); }

#if defined(__GNUC__) && defined(__x86_64__)
  static bool is_invariant() noexcept {
    constexpr std::uint32_t extended_leaves = 0x8000'0000;
    constexpr std::uint32_t power_leaf = 0x8000'0007;
    constexpr std::uint32_t invariant_bit = 1U << 8;
    // A virtual machine traps each question.
    static const bool answer =
        ask(extended_leaves).eax >= power_leaf && (ask(power_leaf).edx & invariant_bit) != 0;
    return answer;
  }
  TICKWHEEL_INLINE static void fence() noexcept { __asm__ __volatile__("lfence" ::: "memory"); }
  TICKWHEEL_INLINE static std::uint64_t count() noexcept { return __builtin_ia32_rdtsc(); }

 private:
  struct Registers {
    std::uint32_t eax, ebx, ecx, edx;
  };
  static Registers ask(std::uint32_t leaf) noexcept {
    Registers out{leaf, 0, 0, 0};
    __asm__ __volatile__("cpuid" : "+a"(out.eax), "=b"(out.ebx), "+c"(out.ecx), "=d"(out.edx));
    return out;
  }
#elif defined(__GNUC__) && defined(__aarch64__)
  /// The architecture fixes its rate.
  static bool is_invariant() noexcept { return true; }
  TICKWHEEL_INLINE static void fence() noexcept {
    __asm__ __volatile__("dsb ld\n\tisb" ::: "memory");
  }
  TICKWHEEL_INLINE static std::uint64_t count() noexcept {
    std::uint64_t value = 0;
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(value));
    return value;
  }
#else
  static bool is_invariant() noexcept { return false; }
  static void fence() noexcept {}
  static std::uint64_t count() noexcept { return 0; }
#endif
};

}  // namespace tickwheel::detail
