#pragma once

#include "array/blocks.h"

namespace flawline::array {

// Reads `planes` rows of `count` values. Pads each with zeros, and the last for the loops' overrun.
Buffer<float> padded_planes(const FieldReader& fields, const std::string& name, int planes,
                            int count);

// What good blocks of one kind look like: a mean, and the main ways in which they vary from it.
class BlockModel {
 public:
  BlockModel(const FieldReader& fields, const BlockLayout& layout, double max_variation);

  int padded_samples() const { return round_up(samples_, simd::kPadding); }
  const float* mean() const { return mean_.data(); }
  // In grey levels.
  float noise(int sample) const { return noise_[sample]; }
  // `differences` are from the mean, and 0 where not shown. `explained` gets those of the good
  // block that is most like this one, and `residual` what is left, in deviations.
  void explain(const float* differences, const float* shown, int shown_count, float* explained,
               float* residual) const;

 private:
  // `scaled` is 0 where not `used`.
  void fit(const float* scaled, const float* used, int used_count, float* amounts) const;

  const simd::ResidualOps& ops_;
  int samples_;
  Buffer<float> mean_, weight_;  // the weight is one over the residual's deviation
  Buffer<float> directions_;     // orthonormal, among weighted differences
  std::vector<float> ridge_;
  Buffer<float> noise_;
  // Of each direction. More than good blocks show is a defect, and is left in the residual.
  Eigen::Array<float, simd::kComponents, 1> most_amounts_;
};

}  // namespace flawline::array
