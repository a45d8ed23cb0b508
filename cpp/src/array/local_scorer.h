#pragma once

#include "array/local_features.h"

namespace flawline::array {

// The default method: the Mahalanobis distance of each element's features, under a Gaussian for its
// place in the block. Mura is too faint for any one element, so a whole block also scores by its
// tone.
class LocalScorer : public Scorer {
 public:
  LocalScorer(const FieldReader& fields, const Lattice& lattice);
  const BlockLayout& layout() const { return features_.layout(); }
  std::unique_ptr<Comparison> compare(const Section& section,
                                      const ImageView& channel) const override;

 private:
  struct Gaussians {
    Buffer<float> means, whitening;
  };

  LocalFeatures features_;
  const simd::LocalOps& ops_;
  std::array<Gaussians, BlockLayout::kKinds> gaussians_;
  float score_scale_;  // one over the distance that scores 1
  float tone_scale_;   // one over the tone that does
};

}  // namespace flawline::array
