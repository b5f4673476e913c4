#include "chaos/legendre.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace cardiobayes {

Legendre::Legendre(std::span<const std::int32_t> indices, int dim) : dim_(dim), links_{{0, 0}} {
  for (const std::int32_t degree : indices) degrees_ = std::max(degrees_, degree + 1);
  recurrence_.assign(degrees_, 0);
  for (int n = 1; n < degrees_; ++n) recurrence_[n] = n / std::sqrt(4.0 * n * n - 1);
  for (int i = 0; i < degrees_ * dim; ++i) variable_of_factor_.push_back(i % dim);

  std::unordered_map<std::int64_t, std::int32_t> child_of(indices.size() / dim);
  for (std::size_t row = 0; row < indices.size(); row += dim) {
    std::int32_t node = 0;
    for (int d = dim - 1; d >= 0; --d) {
      if (indices[row + d] == 0) continue;
      const Link link{node, indices[row + d] * dim + d};
      const auto [found, added] =
          child_of.try_emplace(std::int64_t(node) << 32 | link.factor, std::int32_t(links_.size()));
      if (added) links_.push_back(link);
      node = found->second;
    }
    terms_are_nodes_ &= std::size_t(node) == node_of_term_.size();
    node_of_term_.push_back(node);
  }

  with_factor_.resize(variable_of_factor_.size());
  for (std::int32_t node = 1; node < std::int32_t(links_.size()); ++node) {
    const Link link = links_[node], last = links_[node - 1];
    with_factor_[link.factor].push_back({node, link.parent});
    const bool continues = !runs_.empty() && link.factor == last.factor &&
                           link.parent == last.parent + 1 && link.parent < runs_.back().first;
    continues ? void(++runs_.back().count) : runs_.push_back({node, 1});
  }
  if (8 * runs_.size() > links_.size()) runs_.clear();
}

Legendre::Point::Point(const Legendre& basis)
    : basis_(basis),
      factor_(basis.dim_ * basis.degrees_, 1.0),
      slope_(factor_.size(), 0.0),
      product_(basis.links_.size(), 1.0) {}

void Legendre::Point::values_only(const double* xi, double* out) {
  if (!basis_.terms_are_nodes_) return values(xi, out);
  set_factors(xi), multiply(out);
}

// p_n = (x p_{n-1} - b_{n-1} p_{n-2}) / b_n, with the variables innermost. As b_0 = 0, any row will
// do for p_{-1}.
void Legendre::Point::set_factors(const double* xi) {
  const int dim = basis_.dim_;
  for (int n = 1; n < basis_.degrees_; ++n) {
    const double back = basis_.recurrence_[n - 1], scale = 1 / basis_.recurrence_[n];
    double* const p = &factor_[n * dim];
    const double *last = p - dim, *before = n > 1 ? last - dim : last;
    for (int d = 0; d < dim; ++d) p[d] = (xi[d] * last[d] - back * before[d]) * scale;
  }
}

// The derivative of that recurrence.
void Legendre::Point::set_slopes(const double* xi) {
  const int dim = basis_.dim_;
  for (int n = 1; n < basis_.degrees_; ++n) {
    const double back = basis_.recurrence_[n - 1], scale = 1 / basis_.recurrence_[n];
    double* const slope = &slope_[n * dim];
    const double *p = &factor_[(n - 1) * dim], *last = slope - dim,
                 *before = n > 1 ? last - dim : last;
    for (int d = 0; d < dim; ++d) slope[d] = (p[d] + xi[d] * last[d] - back * before[d]) * scale;
  }
}

void Legendre::Point::multiply(double* product) const {
  const auto& links = basis_.links_;
  product[0] = 1;
  if (basis_.runs_.empty()) {
    for (std::size_t node = 1; node < links.size(); ++node)
      product[node] = factor_[links[node].factor] * product[links[node].parent];
  }
  for (const Run run : basis_.runs_) {
    const std::int32_t first = run.first, count = run.count;  // Clang's OpenMP takes no bindings
    const double factor = factor_[links[first].factor], *parents = product + links[first].parent;
#pragma omp simd
    for (std::int32_t i = 0; i < count; ++i) product[first + i] = factor * parents[i];
  }
}

// A node's children have factors of earlier variables, so its weight is whole when its own
// variable's turn comes. Nodes with one factor share no parent, and so do not wait for each other.
void Legendre::Point::multiply_backwards(double* gradient) {
  double* const by_product = by_product_.data();
  for (int d = 0; d < basis_.dim_; ++d) {
    gradient[d] = 0;
    for (std::size_t i = d + basis_.dim_; i < factor_.size(); i += basis_.dim_) {
      const double factor = factor_[i];
      double by_factor = 0;
      for (const auto [node, parent] : basis_.with_factor_[i]) {
        const double weight = by_product[node];
        by_product[parent] += weight * factor;
        by_factor += weight * product_[parent];
      }
      gradient[d] += by_factor * slope_[i];
    }
  }
}

}  // namespace cardiobayes
