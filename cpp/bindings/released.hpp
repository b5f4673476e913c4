// Computing without the GIL, while Ctrl-C and progress callbacks still work.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

#include "core/parallel.hpp"

namespace cardiobayes::bindings {

namespace py = pybind11;

// Lets go of the GIL while it lives, and has heed_interrupt() raise Python's pending signals.
class Released {
 public:
  Released() : state_(PyEval_SaveThread()) {}
  ~Released() { take_gil(); }

  // `progress` is None, or is told how many items are done.
  Workers workers(int threads, py::handle progress = Py_None) const {
    if (progress.is_none()) return {threads};
    return {threads, [this, progress, last = Clock::now()](std::int64_t done) mutable {
              now_and_then(last, [&] { progress(done); });
            }};
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Seldom, since the GIL may take milliseconds to get.
  template <class Call>
  void now_and_then(Clock::time_point& last, Call call) const {
    if (Clock::now() - last < std::chrono::milliseconds(100)) return;
    last = Clock::time_point::max();  // the call may compute, and so heed, in its turn
    take_gil();
    try {
      call();
    } catch (const std::exception&) {
      PyEval_SaveThread();
      throw;
    }
    PyEval_SaveThread();
    last = Clock::now();
  }

  // An exiting Python ends any daemon thread that asks for the GIL by unwinding its stack, which
  // would abort the process. Such a thread sleeps instead, as it does from Python 3.14 on.
  [[gnu::noinline]] void take_gil() const {
    struct Sleeper {
      bool unwinding = true;
      ~Sleeper() {
        while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
      }
    } sleeper;
    PyEval_RestoreThread(state_);
    sleeper.unwinding = false;
  }

  static void look_for_interrupt() {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    py::module_::import("cardiobayes._threads").attr("heed_interrupt")();
  }

  PyThreadState* state_;
  mutable Clock::time_point looked_ = Clock::now();
  Watch watch_{[this] { now_and_then(looked_, look_for_interrupt); }};
};

}  // namespace cardiobayes::bindings
