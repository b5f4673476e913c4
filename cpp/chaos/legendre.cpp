#include "chaos/legendre.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace cardiobayes {

Legendre::Legendre(std::span<const std::int32_t> indices, int dim) : dim_(dim), links_{{0, 0}} {
  for (const std::int32_t degree : indices) degrees_ = std::max(degrees_, degree + 1);
  recurrence_.assign(degrees_, 0);
  for (int n = 1; n < degrees_; ++n) recurrence_[n] = n / std::sqrt(4.0 * n * n - 1);

  std::unordered_map<std::int64_t, std::int32_t> child_of(indices.size() / dim);
  for (std::size_t row = 0; row < indices.size(); row += dim) {
    std::int32_t node = 0;
    for (int d = dim - 1; d >= 0; --d) {
      if (indices[row + d] == 0) continue;
      const Link link{node, d * degrees_ + indices[row + d]};
      const auto [found, added] =
          child_of.try_emplace(std::int64_t(node) << 32 | link.factor, std::int32_t(links_.size()));
      if (added) links_.push_back(link);
      node = found->second;
    }
    terms_are_nodes_ &= std::size_t(node) == node_of_term_.size();
    node_of_term_.push_back(node);
  }

  for (std::int32_t node = 1; node < std::int32_t(links_.size()); ++node) {
    const Link link = links_[node], last = links_[node - 1];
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

}  // namespace cardiobayes
