// A source of finite size at any position, whose times vary smoothly as it moves.
//
// Interpolating a cone is the march's largest error, and it changes with where the tip falls in its
// cell. So every node in sight within a radius R is seeded with the time along the straight line e:
//
//   T = t0 + taper(|e| / R) * mean(s) * L,    L = sqrt(e . inverse(mean(M)) e).
//
// The means run over nearby cells, weighted by their slowness s and by a factor that falls off with
// the detour that passing through the cell would add. This is exact in uniform tissue. Averaging M,
// not lengths, allows for rays that bend to follow turning fibres. Weighting by slowness errs on
// the late side in mixed tissue, and the taper makes seeds late near R; a late seed simply loses to
// the march, so nothing jumps as nodes come and go. The corners of the onset's own cell are never
// later than that cell's slowness makes them.
#pragma once

#include <Eigen/Core>

#include "eikonal/domain.hpp"

namespace cardiobayes {

struct Onset {
  Vec3 position;
  double time;
  double radius;  // 0 for the domain's default
};

class OnsetField {
 public:
  OnsetField(Neighbourhood neighbourhood, Vec3 position, const float* speed);

  const Neighbourhood& neighbourhood() const { return around_; }

  // The delay of the neighbourhood's i-th node after the onset.
  double delay(std::size_t i) { return evaluate(i, nullptr, nullptr); }

  // The same with its derivatives: for the position, and for the speed of each of the cells.
  double evaluate(std::size_t i, Vec3* by_position, Eigen::ArrayXd* by_speed);

 private:
  using Rows = Eigen::Array<double, Eigen::Dynamic, 3>;

  Neighbourhood around_;
  Vec3 position_;
  Eigen::Index own_ = 0;
  Rows centre_;  // relative to the onset
  Eigen::Array<double, Eigen::Dynamic, 6> tensor_;
  Eigen::ArrayXd slowness_, measure_, from_onset_;
  Eigen::ArrayXd damping_, weight_;  // scratch
};

}  // namespace cardiobayes
