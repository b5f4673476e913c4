// Help for large arrays that are read in no order that the hardware foresees, such as a wave's.
#pragma once

#include <cstdint>
#include <new>
#include <vector>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace cardiobayes {

// Asks for huge pages, which spare most of the misses in address translation and most page faults.
template <class T>
struct HugePages {
  using value_type = T;
  static constexpr std::size_t kPage = 1 << 21;

  HugePages() = default;
  template <class Other>
  HugePages(const HugePages<Other>&) {}
  bool operator==(const HugePages&) const = default;

  T* allocate(std::size_t count) {
    void* memory = ::operator new(count * sizeof(T), alignment(count));
#if defined(MADV_HUGEPAGE)
    if (count * sizeof(T) >= kPage) madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t count) { ::operator delete(memory, alignment(count)); }

 private:
  static std::align_val_t alignment(std::size_t count) {
    return std::align_val_t(count * sizeof(T) >= kPage ? kPage : 64);
  }
};

template <class T>
using LargeVector = std::vector<T, HugePages<T>>;

// Starts to load this many cache lines, which need not all belong to the array. The empty assembly
// keeps compilers from dropping a call that seems to do nothing.
[[gnu::always_inline]] inline void prefetch_lines(const void* start, int lines) {
  for (int line = 0; line < lines; ++line) {
    __builtin_prefetch(reinterpret_cast<const void*>(std::uintptr_t(start) + 64 * line));
  }
  asm volatile("");
}

}  // namespace cardiobayes
