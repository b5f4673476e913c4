#include "eikonal/onset.hpp"

namespace cardiobayes {
namespace {

constexpr double kDetour = 0.2;    // the detour, over R, at which a cell's weight has fallen by e
constexpr double kFlat = 0.5;      // the taper starts at this fraction of R
constexpr double kLateness = 0.2;  // and has added this fraction at R
constexpr std::size_t kMostCells = 2000;  // a wide source averages over an even sample of its cells

}  // namespace

OnsetField::OnsetField(Neighbourhood neighbourhood, Vec3 position, const float* speed)
    : around_(std::move(neighbourhood)), position_(position) {
  auto& cells = around_.cells;
  const std::size_t every = 1 + cells.size() / kMostCells;
  std::size_t index = 0;
  std::erase_if(
      cells, [&](const auto& cell) { return index++ % every && cell.index != around_.own_cell; });

  const Eigen::Index count = cells.size();
  centre_.resize(count, 3), tensor_.resize(count, 6);
  slowness_.resize(count), measure_.resize(count);
  for (Eigen::Index c = 0; c < count; ++c) {
    const auto& [cell, centre, measure, metric] = cells[c];
    const auto m = metric.cast<double>().inverse();
    const Vec3 relative = centre - position;
    centre_.row(c) << relative.x, relative.y, relative.z;
    tensor_.row(c) << m.xx, m.yy, m.zz, m.xy, m.xz, m.yz;
    slowness_[c] = 1.0 / speed[cell], measure_[c] = measure + 1e-100;
    if (cell == around_.own_cell) own_ = c;
  }
  from_onset_ = (centre_.square().rowwise().sum() + 1e-30).sqrt();
}

double OnsetField::evaluate(std::size_t i, Vec3* by_position, Eigen::ArrayXd* by_speed) {
  const Neighbourhood::Node& node = around_.nodes[i];
  const Vec3 e = node.position - position_;
  const double distance = norm(e), radius = node.radius;
  if (distance < 1e-12 || radius <= 0) {
    if (by_position) *by_position = {}, by_speed->setZero(slowness_.size());
    return 0;
  }

  // w = measure * (1 + detour / 8 width)^-8: close to an exponential, cheaper, and never zero.
  const double rate = 1 / (8 * kDetour * radius);
  const auto to_node = ((centre_.col(0) - e.x).square() + (centre_.col(1) - e.y).square() +
                        (centre_.col(2) - e.z).square() + 1e-30)
                           .sqrt();
  damping_ = 1 / (1 + rate * (from_onset_ + to_node - distance));
  weight_ = measure_ * slowness_ * damping_.square().square().square();
  weight_ *= 1 / weight_.sum();
  const auto mean = [&](int entry) { return (weight_ * tensor_.col(entry)).sum(); };
  const Vec3 y =
      Symmetric3<double>{mean(0), mean(1), mean(2), mean(3), mean(4), mean(5)}.inverse() * e;
  const double mean_slowness = (weight_ * slowness_).sum(), length = std::sqrt(dot(e, y));

  const double beyond =
      node.own_share > 0 ? 0 : std::max(0.0, (distance / radius - kFlat) / (1 - kFlat));
  const double taper = 1 + kLateness * beyond * beyond * beyond;
  // The own cell's slowness takes over where the mean is more than twice as slow.
  const double own =
      std::clamp(mean_slowness / slowness_[own_] - 2, 0.0, 1.0) * (node.own_share > 0);
  const double slowness = std::lerp(mean_slowness, slowness_[own_], own);
  const double delay = taper * slowness * length;
  if (!by_position) return delay;

  const double switching = own > 0 && own < 1 ? 1 - mean_slowness / slowness_[own_] : 0;
  const double by_mean = taper * length * (1 - own + switching), by_length = taper * slowness;
  // How the delay changes with the logarithm of each cell's weight; dL = -y . dM y / 2L.
  const auto y_m_y = tensor_.col(0) * (y.x * y.x) + tensor_.col(1) * (y.y * y.y) +
                     tensor_.col(2) * (y.z * y.z) + tensor_.col(3) * (2 * y.x * y.y) +
                     tensor_.col(4) * (2 * y.x * y.z) + tensor_.col(5) * (2 * y.y * y.z);
  const Eigen::ArrayXd by_weight = weight_ * (by_mean * (slowness_ - mean_slowness) +
                                              by_length / (2 * length) * (length * length - y_m_y));
  *by_speed = -slowness_ * (by_weight + by_mean * weight_ * slowness_);
  (*by_speed)[own_] -=
      taper * length * slowness_[own_] * (own * slowness_[own_] - switching * mean_slowness);

  damping_ *= -8 * rate * by_weight;  // now: how the delay changes with each cell's detour
  const double by_distance =
      slowness * length * 3 * kLateness * beyond * beyond / (radius * (1 - kFlat)) - damping_.sum();
  damping_ /= from_onset_;
  const auto component = [&](int axis) {
    return -(damping_ * centre_.col(axis)).sum() - by_length * y[axis] / length -
           by_distance * e[axis] / distance;
  };
  *by_position = {component(0), component(1), component(2)};
  return delay;
}

}  // namespace cardiobayes
