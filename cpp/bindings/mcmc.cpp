#include "bindings/convert.hpp"
#include "mcmc/chains.hpp"
#include "mcmc/parts.hpp"
#include "mcmc/polynomial_model.hpp"

namespace cardiobayes::bindings {
namespace {

Vector vector(const Array<double>& array) {
  return Eigen::Map<const Vector>(array.data(), array.size());
}

}  // namespace

void bind_mcmc(py::module_& module) {
  py::class_<ForwardModel>(module, "ForwardModel", py::module_local());
  py::class_<Likelihood>(module, "Likelihood", py::module_local());
  py::class_<Prior>(module, "Prior", py::module_local());

  module.def("polynomial_model",
             [](std::shared_ptr<Legendre> basis, const Array<double>& coefficients,
                bool single) -> std::unique_ptr<ForwardModel> {
               const Eigen::Map<const Matrix> table(coefficients.data(), coefficients.shape(1),
                                                    coefficients.shape(0));
               if (single) return std::make_unique<PolynomialModel<float>>(basis, table);
               return std::make_unique<PolynomialModel<double>>(basis, table);
             });
  module.def("gaussian_likelihood",
             [](const Array<double>& observed, double unexplained, double count) {
               return std::unique_ptr<Likelihood>(
                   new GaussianLikelihood(vector(observed), unexplained, count));
             });
  module.def("student_likelihood", [](const Array<double>& observed, double freedom) {
    return std::unique_ptr<Likelihood>(new StudentLikelihood(vector(observed), freedom));
  });
  module.def("box_prior", [](const Array<double>& tilt, const Array<double>& precision) {
    return std::unique_ptr<Prior>(new BoxPrior(vector(tilt), vector(precision)));
  });

  py::class_<Parts>(module, "Parts", py::module_local())
      .def(py::init<const ForwardModel&, const Likelihood&, const Prior&>(), py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>(), py::keep_alive<1, 4>());

  py::class_<Chains>(module, "Chains", py::module_local())
      .def(py::init([](const Parts& target, const Parts* guide, bool nuts, int count,
                       std::uint64_t seed, int threads) {
             const py::gil_scoped_release released;
             return std::make_unique<Chains>(target, guide ? std::optional(*guide) : std::nullopt,
                                             nuts ? Sampler::kNuts : Sampler::kLangevin, count,
                                             seed, interruptible(threads));
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("run", [](Chains& chains, int warmup, int draws, int threads, py::handle progress) {
        Array<double> points({chains.count(), draws, chains.dim()}),
            reports({chains.count(), draws, 4});
        double *const point = points.mutable_data(), *const report = reports.mutable_data();
        {
          const py::gil_scoped_release released;
          chains.run(warmup, draws, point, report, interruptible(threads, progress));
        }
        return py::make_tuple(points, reports);
      });
}

}  // namespace cardiobayes::bindings
