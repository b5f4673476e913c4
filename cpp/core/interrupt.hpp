// How long computations learn that they should stop. Whoever starts one sets a Watch, and every
// loop that can outlast a fraction of a second calls heed_interrupt(), which may throw.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

namespace cardiobayes {

// While it lives, heed_interrupt() on this thread calls `look`, and those of earlier watches.
class Watch {
 public:
  explicit Watch(std::function<void()> look)
      : look_(std::move(look)), outer_(std::exchange(innermost_, this)) {}
  Watch(const Watch&) = delete;
  ~Watch() { innermost_ = outer_; }

 private:
  friend void heed_interrupt();
  static inline thread_local const Watch* innermost_ = nullptr;
  std::function<void()> look_;
  const Watch* outer_;
};

// Costs about as much as reading the clock.
[[gnu::noinline]] inline void heed_interrupt() {
  for (const Watch* watch = Watch::innermost_; watch; watch = watch->outer_) watch->look_();
}

// For inner loops: heeds once in every `period` units of work.
class Heed {
 public:
  explicit Heed(std::int64_t period = 4096) : period_(period), left_(period) {}

  void operator()(std::int64_t work = 1) {
    if ((left_ -= work) <= 0) [[unlikely]] {
      left_ = period_;
      heed_interrupt();
    }
  }

 private:
  std::int64_t period_, left_;
};

}  // namespace cardiobayes
