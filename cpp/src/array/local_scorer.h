#pragma once

#include "array/local_features.h"
#include "array/scorer.h"

namespace flawline::array {

// The default method: the Mahalanobis distance of each element's features, under a Gaussian for its
// place in the block.
class LocalScorer : public Scorer {
 public:
  LocalScorer(const FieldReader& fields, const Lattice& lattice);
  ScoreGrid score(const Frame& frame, const Warp& warp) const override;

 private:
  struct Gaussians {
    std::vector<float> means, whitening;
  };
  void describe(const Residuals& residuals, ScoreGrid& grid) const;

  LocalFeatures features_;
  const simd::ResidualOps& ops_;
  std::array<Gaussians, BlockLayout::kKinds> gaussians_;
  float threshold_, level_;
};

}  // namespace flawline::array
