// Fast marching with recursive correction for  speed * sqrt(grad T . M grad T) = 1.
//
// Nodes are accepted in order of time, and each offers arrivals to its neighbours through the faces
// it shares with accepted nodes. On obtuse or anisotropic cells an offer can improve a node that
// was accepted already; that node then waits its turn again (Konukoglu et al. 2007, as used in
// doi:10.1016/j.pbiomolbio.2011.07.002). The result is the fixed point of the local update,
// whatever the order. The cost is linear in the number of cells.
#pragma once

#include "eikonal/bucket_queue.hpp"
#include "eikonal/domain.hpp"

namespace cardiobayes {

// A node fires at `time` unless the wave has reached it sooner.
struct Seed {
  std::int32_t node;
  double time;
};

// Acceptances in order, a vector at a time. Each takes its time from three earlier steps:
//   T = (1 - l - m) T[up[0]] + l T[up[1]] + m T[up[2]] + path / speed[zone].
// A seed has zone = ~(its index). Replaying the steps differentiates the march itself, repeated
// acceptances included.
struct Steps {
  struct Block {
    simd::Ints up[3], zone;
    simd::Floats l, m, slope;  // path / speed^2
  };
  LargeVector<Block> blocks;
  std::size_t count = 0;
  std::size_t reach = 0;           // how far back any step looks
  LargeVector<std::int32_t> last;  // of each of the user's nodes, or -1 if it was not reached
};

// The working memory of one thread.
class March {
 public:
  explicit March(const Domain& domain);

  LargeVector<float> speed;   // per cell slot; the caller fills it
  LargeVector<double> times;  // per node slot, as domain.hpp describes
  // A draft is only a start for the diffusion term, so it leaves small corrections unmade.
  bool drafts = false;
  // The nodes of a draft or a recorded run as they were accepted, repeats included.
  std::vector<std::int32_t> accepted;

  // Seed times must not be negative. Appends every acceptance to `steps` unless that is null.
  void run(std::span<const Seed> seeds, Steps* steps);

 private:
  struct Origin {
    std::int32_t from, route;  // from < 0 for seed ~from
  };
  class Recorder;

  template <bool Record>
  void advance(Steps* steps);
  template <bool Record>
  void fetch_round(std::span<const std::int32_t> nodes) const;
  void link(Steps& steps);
  double bucket_width() const;

  const Domain& domain_;
  std::size_t most_steps_;  // to make room for
  BucketQueue queue_;
  Offers offers_;

  LargeVector<Origin> origins_;       // by node slot, after one spare
  LargeVector<std::int32_t> latest_;  // step, by node slot
};

}  // namespace cardiobayes
