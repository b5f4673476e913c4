#include <pybind11/stl.h>

#include "bindings/convert.hpp"
#include "text/numbers.hpp"

namespace cardiobayes::bindings {
namespace {

template <class Number>
py::tuple scan(const py::bytes& data, std::size_t begin, std::size_t end,
               const std::vector<std::string>& keywords) {
  const auto text = std::string_view(data).substr(begin, end - begin);
  // Pages that are never written cost nothing, and are given back below.
  Array<Number> values(py::ssize_t(text.size() + 1) / 2);
  const auto room = writable(values);
  const Scan result = [&] {
    const Released released;
    return scan_numbers(text, keywords, room);
  }();
  values.resize({result.count});
  return py::make_tuple(values, copied(result.widths), result.bad_word);
}

}  // namespace

void bind_text(py::module_& module) {
  module.def("scan_reals", scan<double>);
  module.def("scan_integers", scan<std::int32_t>);
}

}  // namespace cardiobayes::bindings
