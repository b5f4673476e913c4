#include <pybind11/stl.h>

#include "bindings/convert.hpp"
#include "mcmc/chains.hpp"
#include "mcmc/hierarchical.hpp"
#include "mcmc/mixed_model.hpp"
#include "mcmc/parts.hpp"
#include "mcmc/polynomial_model.hpp"
#include "mcmc/sparse_polynomial.hpp"

namespace cardiobayes::bindings {
namespace {

Vector vector(const Array<double>& array) {
  return Eigen::Map<const Vector>(array.data(), array.size());
}

Matrix transposed(const Array<double>& array) {
  return Eigen::Map<const Matrix>(array.data(), array.shape(1), array.shape(0));
}

// A Python object as the forward model; see `Simulator` in inference/simulator.py.
class PythonModel final : public ForwardModel {
 public:
  explicit PythonModel(py::object simulator)
      : simulator_(std::move(simulator)),
        dim_(simulator_.attr("dim").cast<int>()),
        outputs_(simulator_.attr("outputs").cast<int>()) {}

  int dim() const override { return dim_; }
  std::unique_ptr<Evaluator> evaluator() const override { return std::make_unique<Run>(*this); }

 private:
  class Run final : public Evaluator {
   public:
    explicit Run(const PythonModel& model) : model_(model) {}
    ~Run() override {
      const py::gil_scoped_acquire held;
      linearised_ = {};
    }

    void predict(const Vector& xi, Vector& outputs) override {
      const py::gil_scoped_acquire held;
      linearised_ = model_.simulator_.attr("linearise")(copied(xi));
      outputs = checked(linearised_.attr("outputs"), model_.outputs_);
    }
    void pull_back(const Vector& by_output, Vector& by_xi) override {
      const py::gil_scoped_acquire held;
      by_xi = checked(linearised_.attr("pull_back")(copied(by_output)), model_.dim_);
    }
    Matrix jacobian() override {
      const py::gil_scoped_acquire held;
      return checked(linearised_.attr("slopes")(), py::ssize_t(model_.dim_) * model_.outputs_)
          .reshaped(model_.outputs_, model_.dim_);
    }

   private:
    static Vector checked(const py::object& result, py::ssize_t size) {
      const auto values = result.cast<Array<double>>();
      if (values.size() != size) throw py::value_error("the simulator gave the wrong shape");
      return vector(values);
    }

    const PythonModel& model_;
    py::object linearised_;
  };

  py::object simulator_;
  int dim_, outputs_;
};

}  // namespace

void bind_mcmc(py::module_& module) {
  py::class_<ForwardModel>(module, "ForwardModel", py::module_local());
  py::class_<Likelihood>(module, "Likelihood", py::module_local());
  py::class_<Prior>(module, "Prior", py::module_local());

  module.def("polynomial_model",
             [](std::shared_ptr<Legendre> basis, const Array<double>& coefficients,
                bool single) -> std::unique_ptr<ForwardModel> {
               const Matrix table = transposed(coefficients);
               if (single) return std::make_unique<PolynomialModel<float>>(basis, table);
               return std::make_unique<PolynomialModel<double>>(basis, table);
             });
  module.def("sparse_polynomial", [](std::shared_ptr<Legendre> basis, const Array<double>& table) {
    return std::unique_ptr<ForwardModel>(new SparsePolynomial(basis, transposed(table)));
  });
  module.def("python_model", [](py::object simulator) {
    return std::unique_ptr<ForwardModel>(new PythonModel(std::move(simulator)));
  });
  module.def(
      "mixed_model",
      [](const ForwardModel& inner, const Array<double>& mixing, const Array<double>& scale,
         const Array<double>& span) {
        return std::unique_ptr<ForwardModel>(
            new MixedModel(inner, transposed(mixing), vector(scale), transposed(span)));
      },
      py::keep_alive<0, 1>());

  py::class_<OutputGroup>(module, "OutputGroup", py::module_local())
      .def(py::init([](py::ssize_t first, const Array<double>& strength, py::ssize_t first_white,
                       py::ssize_t white, double count, const Array<double>& laws) {
        const auto law = view_as<LogNormal>(laws);
        return OutputGroup{first, vector(strength), first_white, white, count, law[0], law[1]};
      }));
  module.def("hierarchical_likelihood",
             [](const Array<double>& observed, std::vector<OutputGroup> groups) {
               return std::unique_ptr<Likelihood>(
                   new HierarchicalLikelihood(vector(observed), std::move(groups)));
             });
  module.def("gaussian_likelihood",
             [](const Array<double>& observed, double unexplained, double count) {
               return std::unique_ptr<Likelihood>(
                   new GaussianLikelihood(vector(observed), unexplained, count));
             });
  module.def("student_likelihood", [](const Array<double>& observed, double freedom) {
    return std::unique_ptr<Likelihood>(new StudentLikelihood(vector(observed), freedom));
  });
  module.def("box_prior", [](const Array<double>& rows) {
    return std::unique_ptr<Prior>(new BoxPrior(transposed(rows)));
  });

  py::class_<Parts>(module, "Parts", py::module_local())
      .def(py::init<const ForwardModel&, const Likelihood&, const Prior&>(), py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>(), py::keep_alive<1, 4>());

  py::class_<Chains>(module, "Chains", py::module_local())
      .def(py::init([](const Parts& target, const Parts* guide, bool nuts, int count,
                       std::uint64_t seed, int threads) {
             const Released released;
             return std::make_unique<Chains>(target, guide ? std::optional(*guide) : std::nullopt,
                                             nuts ? Sampler::kNuts : Sampler::kLangevin, count,
                                             seed, released.workers(threads));
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("add_langevin", &Chains::add_langevin)
      .def("run", [](Chains& chains, int warmup, int draws, int threads, py::handle progress) {
        Array<double> points({chains.count(), draws, chains.dim()}),
            reports({chains.count(), draws, 4});
        double *const point = points.mutable_data(), *const report = reports.mutable_data();
        {
          const Released released;
          chains.run(warmup, draws, point, report, released.workers(threads, progress));
        }
        return py::make_tuple(points, reports);
      });
}

}  // namespace cardiobayes::bindings
