#pragma once

#include "array/blocks.h"

namespace flawline::array {

// What good blocks of one kind look like: a mean, and the main ways in which they vary from it.
class BlockModel {
 public:
  BlockModel(const FieldReader& fields, const BlockLayout& layout);

  int padded_samples() const { return static_cast<int>(mean_.size()); }
  // Turns `values` into their differences from the mean. `residual` gets what good variation does
  // not explain, in deviations. All are 0 where not shown.
  void explain(float* values, const float* shown, int shown_count, float* residual) const;

 private:
  void fit(const float* scaled, const float* used, int used_count, float* amounts) const;

  const simd::ResidualOps& ops_;
  int samples_;
  std::vector<float> mean_, weight_;  // the weight is one over the residual's deviation
  std::vector<float> directions_;     // orthonormal, among weighted differences
  std::vector<float> ridge_;
};

// Reads `planes` rows of `count` values, and pads each with zeros for the SIMD loops.
std::vector<float> padded_planes(const FieldReader& fields, const std::string& name, int planes,
                                 int count);

}  // namespace flawline::array
