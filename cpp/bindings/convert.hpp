// Views of NumPy arrays. Python validates shapes and ranges before it calls in.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <span>

#include "bindings/released.hpp"

namespace cardiobayes::bindings {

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

// Calls body(first, end, thread) on stretches of `count` items, in parallel and without the GIL.
template <class Body>
void in_chunks(py::ssize_t count, py::ssize_t chunk, int threads, Body body) {
  const Released released;
  parallel_for((count + chunk - 1) / chunk, released.workers(threads),
               [&](py::ssize_t k, int thread) {
                 body(k * chunk, std::min(count, (k + 1) * chunk), thread);
               });
}

}  // namespace cardiobayes::bindings
