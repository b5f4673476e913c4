// A parallel loop that carries exceptions out of the OpenMP region and can be interrupted.
#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <stdexcept>

#include "core/interrupt.hpp"

namespace cardiobayes {

struct Workers {
  int threads = 1;
  // Called on the caller's thread between items, with the number finished. It may throw.
  std::function<void(std::int64_t)> progress = [](std::int64_t) {};
};

// Runs body(item, thread) for item in [0, count), where thread < workers.threads. What an item
// computes must not depend on its thread, so that results are the same at any thread count.
// The first exception stops the other threads when they next heed.
template <class Body>
void parallel_for(std::int64_t count, const Workers& workers, Body&& body) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  std::atomic<std::int64_t> next = 0, finished = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  std::mutex lock;
  std::condition_variable ended;
  const auto over = [&] { return finished == count || failed; };

  // Only the caller's thread hears of Ctrl-C, so it may not just wait at OpenMP's barrier.
  const auto outwait = [&] {
    for (const auto start = Clock::now(); !over();) {
      if (Clock::now() - start < 200us) continue;  // waking would slow the shortest loops
      heed_interrupt(), workers.progress(finished);
      std::unique_lock held(lock);
      ended.wait_for(held, 20ms, over);
    }
  };
  const auto work = [&](int thread) {
    try {
      const Watch watch([&] {
        if (failed) throw std::runtime_error("another thread has failed");
      });
      for (std::int64_t item = next++; item < count; item = next++) {
        body(item, thread);
        const std::int64_t done = ++finished;
        heed_interrupt();
        if (thread == 0) workers.progress(done);
      }
      if (thread == 0 && !over()) outwait();
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    if (thread != 0 && over()) {
      const std::scoped_lock held(lock);
      ended.notify_one();
    }
  };
  const int threads = static_cast<int>(std::min<std::int64_t>(workers.threads, count));
  if (threads > 1) {
#pragma omp parallel num_threads(threads)
    work(omp_get_thread_num());
  } else {
    work(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace cardiobayes
