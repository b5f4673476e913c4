// Views of NumPy arrays, and the bridge from parallel loops to Ctrl-C and progress callbacks.
// Python validates shapes and ranges before it calls in.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <chrono>
#include <span>

#include "core/parallel.hpp"

namespace cardiobayes::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Doubles = Array<double>;
using Indices = Array<std::int32_t>;

// The array as a flat run of Item, which may be a struct of several T.
template <class Item, class T>
std::span<const Item> view_as(const Array<T>& array) {
  return {reinterpret_cast<const Item*>(array.data()), array.size() * sizeof(T) / sizeof(Item)};
}

template <class T>
std::span<const T> view(const Array<T>& array) {
  return view_as<T>(array);
}

template <class T>
std::span<T> writable(Array<T>& array) {
  return {array.mutable_data(), std::size_t(array.size())};
}

// A new array with the values of a contiguous container.
template <class Values>
auto copied(const Values& values) {
  return Array<typename Values::value_type>(values.size(), values.data());
}

// For loops that run without the GIL. `progress` is None, or is told how many items are done.
inline Workers interruptible(int threads, py::handle progress = Py_None) {
  using Clock = std::chrono::steady_clock;
  return {threads, [progress, last = Clock::now()](std::int64_t done) mutable {
            if (Clock::now() - last < std::chrono::milliseconds(100)) return;
            const py::gil_scoped_acquire gil;
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
            if (!progress.is_none()) progress(done);
            last = Clock::now();
          }};
}

// Calls body(first, end, thread) on stretches of `count` items, in parallel and without the GIL.
template <class Body>
void in_chunks(py::ssize_t count, py::ssize_t chunk, int threads, Body body) {
  const py::gil_scoped_release released;
  parallel_for((count + chunk - 1) / chunk, interruptible(threads), [&](py::ssize_t k, int thread) {
    body(k * chunk, std::min(count, (k + 1) * chunk), thread);
  });
}

}  // namespace cardiobayes::bindings
