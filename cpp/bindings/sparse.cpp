#include "bindings/convert.hpp"
#include "sparse/gradient_law.hpp"
#include "sparse/slicing.hpp"

namespace cardiobayes::bindings {
namespace {

template <auto method>
Doubles for_columns(const Ldlt& factor, const Doubles& columns, int threads) {
  Doubles result({columns.shape(0), columns.shape(1)});
  double* const out = result.mutable_data();
  {
    const Released released;
    (factor.*method)(columns.data(), out, columns.shape(1), released.workers(threads));
  }
  return result;
}

// A (rows, width) array, of which fill(row, out) writes one row.
template <class Fill>
Doubles by_rows(py::ssize_t rows, py::ssize_t width, int threads, Fill fill) {
  Doubles result({rows, width});
  double* const out = result.mutable_data();
  in_chunks(rows, 1024, threads, [&](py::ssize_t first, py::ssize_t end, int) {
    for (py::ssize_t i = first; i < end; ++i) fill(i, out + i * width);
  });
  return result;
}

}  // namespace

void bind_sparse(py::module_& module) {
  py::class_<Ordering>(module, "Ordering", py::module_local())
      .def(py::init([](const Indices& start, const Indices& columns) {
        const Released released;
        return Ordering(view(start), view(columns));
      }));

  py::class_<Ldlt>(module, "Ldlt", py::module_local())
      .def(py::init([](const Ordering& ordering, const Doubles& values) {
             const Released released;
             return Ldlt(ordering, view(values));
           }),
           py::keep_alive<1, 2>())
      .def("is_definite", [](const Ldlt& f) { return f.exists() && f.negative_pivots() == 0; })
      .def("log_determinant", &Ldlt::log_determinant, py::call_guard<Released>())
      .def("solve", for_columns<&Ldlt::solve>)
      .def("colour", for_columns<&Ldlt::colour>)
      .def("inverse_diagonal", [](const Ldlt& factor, py::ssize_t size) {
        return by_rows(1, size, 1, [&](auto, double* out) { factor.inverse_diagonal(out); });
      });

  module.def("lowest_eigenpairs", [](const Ordering& ordering, const Doubles& values,
                                     py::ssize_t count, double spacing, int threads) {
    Doubles eigenvalues(count), vectors({py::ssize_t(ordering.size()), count});
    const auto found = writable(eigenvalues), columns = writable(vectors);
    const bool resolved = [&] {
      const Released released;
      return lowest_eigenpairs(ordering, view(values), spacing, found, columns.data(),
                               released.workers(threads));
    }();
    return py::make_tuple(resolved, eigenvalues, vectors);
  });

  module.def("edge_covariances", [](const Array<float>& root, const Indices& cells, int threads) {
    const py::ssize_t terms = root.shape(1);
    const auto corner = [&](py::ssize_t i) { return root.data() + cells.data()[i] * terms; };
    return by_rows(cells.shape(0), 3, threads, [&](py::ssize_t i, double* out) {
      edge_covariance(corner(3 * i), corner(3 * i + 1), corner(3 * i + 2), terms, out);
    });
  });

  module.def("length_quantiles", [](const Doubles& laws, const Doubles& scores, int threads) {
    const auto each = view_as<PlaneNormal>(laws);
    const auto zs = view(scores);
    return by_rows(each.size(), zs.size(), threads, [&](py::ssize_t i, double* out) {
      for (const double z : zs) *out++ = length_quantile(each[i], z);
    });
  });
}

}  // namespace cardiobayes::bindings
