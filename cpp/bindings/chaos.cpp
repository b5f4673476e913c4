#include "bindings/convert.hpp"
#include "chaos/sparse_fit.hpp"

namespace cardiobayes::bindings {
namespace {

// Calls body(point, sample) for every sample, in parallel.
template <class Body>
void each_sample(const Legendre& basis, py::ssize_t samples, int threads, Body body) {
  const py::ssize_t chunk = 1 + (1 << 19) / (basis.terms() + 1);
  in_chunks(samples, chunk, threads, [&](py::ssize_t first, py::ssize_t end, int) {
    Legendre::Point point(basis);
    for (py::ssize_t i = first; i < end; ++i) body(point, i);
  });
}

Array<double> basis_values(const Legendre& basis, const Array<double>& xi, int threads) {
  const py::ssize_t terms = basis.terms();
  Array<double> result({xi.shape(0), terms});
  double* const out = result.mutable_data();
  each_sample(basis, xi.shape(0), threads, [&](Legendre::Point& point, py::ssize_t i) {
    point.values_only(xi.data() + i * basis.dim(), out + i * terms);
  });
  return result;
}

Array<double> basis_gradients(const Legendre& basis, const Array<double>& xi, int threads) {
  const py::ssize_t terms = basis.terms(), dim = basis.dim();
  Array<double> result({xi.shape(0), terms, dim});
  double* const out = result.mutable_data();
  each_sample(basis, xi.shape(0), threads, [&](Legendre::Point& point, py::ssize_t i) {
    double* row = out + i * terms * dim;
    point.values(xi.data() + i * dim, row);
    for (py::ssize_t term = 0; term < terms; ++term, row += dim) {
      std::fill_n(row, dim, 0.0);
      point.partials(term, [row](int variable, double slope) { row[variable] = slope; });
    }
  });
  return result;
}

py::list fit_on_basis(const Legendre& basis, const Array<double>& xi, const Array<double>& y,
                      py::ssize_t training, const Array<double>& penalty, int threads) {
  const auto matrix = [](const Array<double>& a) {
    return Eigen::Map<const RowMatrix>(a.data(), a.shape(0), a.shape(1));
  };
  const SparseFit found = [&] {
    const Released released;
    return fit_sparse(basis, matrix(xi), matrix(y), training, view(penalty),
                      released.workers(threads));
  }();
  py::list outputs;
  for (const auto& [terms, coefficients, errors] : found.outputs) {
    outputs.append(py::make_tuple(copied(terms), copied(coefficients), copied(errors)));
  }
  return outputs;
}

}  // namespace

void bind_chaos(py::module_& module) {
  py::class_<Legendre, std::shared_ptr<Legendre>>(module, "Legendre", py::module_local())
      .def(py::init([](const Array<std::int32_t>& indices) {
        return std::make_shared<Legendre>(view(indices), int(indices.shape(1)));
      }))
      .def("values", basis_values)
      .def("gradients", basis_gradients)
      .def("fit", fit_on_basis);
}

}  // namespace cardiobayes::bindings
