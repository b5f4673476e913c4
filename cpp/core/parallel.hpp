// A parallel loop that carries exceptions out of the OpenMP region and can be interrupted.
#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>

namespace cardiobayes {

struct Workers {
  int threads = 1;
  // Called on the caller's thread between items, with the number finished. It throws to stop.
  std::function<void(std::int64_t)> poll;
};

// Runs body(item, thread) for item in [0, count), where thread < workers.threads. What an item
// computes must not depend on its thread, so that results are the same at any thread count.
template <class Body>
void parallel_for(std::int64_t count, const Workers& workers, Body&& body) {
  std::atomic<std::int64_t> next = 0, finished = 0;
  std::exception_ptr failure;
  std::atomic_flag failed;
  const auto work = [&](int thread) {
    try {
      for (std::int64_t item = next++; item < count; item = next++) {
        body(item, thread);
        const std::int64_t done = ++finished;
        if (thread == 0 && workers.poll) workers.poll(done);
      }
    } catch (...) {
      next = count;
      if (!failed.test_and_set()) failure = std::current_exception();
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
