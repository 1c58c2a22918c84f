#include "pages.hpp"

#include <memory>
#include <new>

#if defined(_WIN32)
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#if defined(__ELF__)
// LeakSanitizer, if the program has it, looks for pointers only in mappings that it is told of.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void __lsan_register_root_region(const void*, std::size_t);
extern "C" [[gnu::weak]] void __lsan_unregister_root_region(const void*, std::size_t);
// NOLINTEND(readability-identifier-naming)
#endif

namespace tickwheel::detail::pages {
namespace {

std::span<std::byte> whole_pages_in(std::span<std::byte> part) noexcept {
  void* first = part.data();
  std::size_t rest = part.size();
  if (std::align(size(), size(), first, rest) == nullptr) {
    return {};
  }
  return {static_cast<std::byte*>(first), rest - rest % size()};
}

}  // namespace

#if defined(_WIN32)

std::size_t size() noexcept {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return system.dwPageSize;
}

std::span<std::byte> allocate(std::size_t bytes) {
  void* memory = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (memory == nullptr) {
    throw std::bad_alloc{};
  }
  return {static_cast<std::byte*>(memory), bytes};
}

void release(std::span<std::byte> memory) noexcept { VirtualFree(memory.data(), 0, MEM_RELEASE); }

void discard(std::span<std::byte> part) noexcept {
  if (const std::span whole = whole_pages_in(part); !whole.empty()) {
    VirtualAlloc(whole.data(), whole.size(), MEM_RESET, PAGE_READWRITE);
    VirtualUnlock(whole.data(), whole.size());  // takes unlocked pages out of the working set
  }
}

#else

std::size_t size() noexcept { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::span<std::byte> allocate(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw std::bad_alloc{};
  }
#if defined(MADV_NOHUGEPAGE)
  madvise(memory, bytes, MADV_NOHUGEPAGE);  // or the kernel fills in the discarded pages again
#endif
#if defined(__ELF__)
  if (__lsan_register_root_region != nullptr) {
    __lsan_register_root_region(memory, bytes);
  }
#endif
  return {static_cast<std::byte*>(memory), bytes};
}

void release(std::span<std::byte> memory) noexcept {
#if defined(__ELF__)
  if (__lsan_unregister_root_region != nullptr) {
    __lsan_unregister_root_region(memory.data(), memory.size());
  }
#endif
  munmap(memory.data(), memory.size());
}

// It fails for locked memory, which then stays, as the program has asked.
void discard(std::span<std::byte> part) noexcept {
#if defined(__linux__)
  constexpr int advice = MADV_DONTNEED;
#else
  constexpr int advice = MADV_FREE;
#endif
  if (const std::span whole = whole_pages_in(part); !whole.empty()) {
    madvise(whole.data(), whole.size(), advice);
  }
}

#endif

}  // namespace tickwheel::detail::pages
