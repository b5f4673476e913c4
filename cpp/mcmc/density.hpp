// A log density on R^dim, composed of a forward model, a likelihood and a prior.
//
// Models and priors live on the box [-1, 1]^dim. Samplers work in z, with xi = erf(z / sqrt 2): the
// bounds then hold exactly, and the uniform law becomes the standard normal. The likelihood's own
// variables follow the model's in z.
#pragma once

#include <Eigen/Core>
#include <memory>

#include "core/interrupt.hpp"

namespace cardiobayes {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;

class ForwardModel {
 public:
  // One thread's way to run the model. Derivatives are at the point last given to `predict`.
  class Evaluator {
   public:
    virtual ~Evaluator() = default;
    virtual void predict(const Vector& xi, Vector& outputs) = 0;
    virtual void pull_back(const Vector& by_output, Vector& by_xi) = 0;
    virtual Matrix jacobian() = 0;  // (outputs, dim)
  };

  virtual ~ForwardModel() = default;
  virtual int dim() const = 0;
  virtual std::unique_ptr<Evaluator> evaluator() const = 0;
};

// It may have variables of its own, such as a noise level, whose prior is the standard normal.
class Likelihood {
 public:
  virtual ~Likelihood() = default;
  virtual int dim() const { return 0; }
  virtual double log_value(const Vector& outputs, const Vector& own, Vector& by_output,
                           Vector& by_own) const = 0;
  // The diagonal of Fisher's.
  virtual void information(const Vector& outputs, const Vector& own, Vector& of_output,
                           Vector& of_own) const = 0;
};

class Prior {
 public:
  virtual ~Prior() = default;
  virtual double log_value(const Vector& xi, Vector& by_xi) const = 0;  // adds to by_xi
  virtual Vector information(const Vector& xi) const = 0;               // for each variable
};

// A position with the density's value and gradient there.
struct State {
  Vector z, gradient;
  double log_density = 0;
};

// One chain's view of the posterior.
class Density {
 public:
  Density(const ForwardModel& model, const Likelihood& likelihood, const Prior& prior)
      : model_(model.evaluator()), likelihood_(likelihood), prior_(prior), boxed_(model.dim()) {}

  int dim() const { return boxed_ + likelihood_.dim(); }

  // Fills in the rest of `state` from its z. A NaN becomes zero density.
  void evaluate(State& state);

  // The Gauss-Newton metric (Fisher information plus the prior's) at the state last evaluated.
  Matrix metric();

  // The model's point of the box, then the likelihood's own variables.
  Vector variables(const Vector& z) const;

 private:
  std::unique_ptr<ForwardModel::Evaluator> model_;
  const Likelihood& likelihood_;
  const Prior& prior_;
  int boxed_;
  Vector xi_, own_, stretch_, outputs_, by_output_, by_xi_, by_own_;
  Heed heed_{8};
};

}  // namespace cardiobayes
