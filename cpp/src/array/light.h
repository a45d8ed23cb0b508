// The light on one channel of a section, and its focus:
//
//   value = offset + gain(x, y) * (pattern + blur of the pattern)
//
// The gain is a level times exp(a quartic). The quartic stays near the one that was learned, so
// that it cannot take in mura or a dim row; and the fit follows the blocks that agree, so that it
// cannot take in a dead area.
#pragma once

#include "array/blocks.h"

namespace flawline::array {

constexpr int kShapeTerms = 18;  // a quartic without its constant, then one for each corner

struct Light {
  using Shape = Eigen::Matrix<double, kShapeTerms, 1>;

  // At a pixel of the frame.
  double gain_at(const Point& pixel) const;

  Point frame;  // its size
  double gain = 1, offset = 0;
  Shape shape = Shape::Zero();
  Shape errors = Shape::Zero();  // of its terms; large where a mask leaves them open
  double scatter = 0;            // of the blocks round the fit, as a share
  double wide_scatter = 0;       // the same, judged by the worst tenth and not by the median
  double sharpness = 1;          // of the pattern's edges against the learned ones, for its gain
  double even_focus = 1;  // the sharpness of the softest ninth of the frame, over the sharpest's
  std::string doubt;      // unlike drift, it leaves the scores as they are
  std::vector<float> common;  // what all blocks have over the pattern, for each sample
  std::string drift;          // why this is beyond what was learned, if it is
  bool is_foreign = false;    // the blocks show another pattern, which no blur explains
  // Only if the focus has drifted: how far the blocks differ from each other, for each sample.
  std::vector<float> unrest;
};

class LightModel {
 public:
  LightModel(const FieldReader& fields, const BlockLayout& layout);

  Light fit(const SampledBlocks& blocks) const;
  // For each sample of a block.
  void gains(const Light& light, const SampledBlocks& blocks, int block, float* out) const;

 private:
  struct Reading;
  std::optional<Reading> read_block(const SampledBlocks& blocks, int block) const;
  std::vector<Reading> read(const SampledBlocks& blocks) const;
  void fit_focus(const SampledBlocks& blocks, const std::vector<Reading>& readings,
                 Light& light) const;
  struct MeanBlock;
  MeanBlock mean_of_best(const SampledBlocks& blocks, const std::vector<Reading>& readings,
                         size_t about) const;
  Eigen::ArrayXf change_from_pattern(const MeanBlock& block, double offset) const;
  double sharpness(const MeanBlock& block, const Eigen::ArrayXf& change) const;
  void compare_focus(const SampledBlocks& blocks, const std::vector<Reading>& readings,
                     Light& light) const;
  void measure_unrest(const SampledBlocks& blocks, const std::vector<Reading>& readings,
                      Light& light) const;
  void fit_gain(const std::vector<Reading>& readings, Light& light) const;

  const BlockLayout& layout_;
  const simd::LocalOps& ops_;
  // Columns: 1, the pattern, and the pattern's change under narrow and wide blurs along each axis.
  static constexpr int kFocusTerms = 6;
  Eigen::Matrix<float, Eigen::Dynamic, kFocusTerms> terms_;
  float middle_;  // the pattern's mean
  // Padded. The pattern less its mean; that squared; and the pattern times each sample's place.
  Eigen::Array<float, Eigen::Dynamic, simd::kLightPlanes> planes_;
  Eigen::ArrayX2f places_;        // padded: each sample's column and row
  Point frame_;                   // that the shape was learned on
  Light::Shape shape_, spreads_;  // the quartic's terms, and their deviations between good images
  double scatter_;
  Point gains_, sharpnesses_;  // the least and the most that are no drift
  double least_even_focus_;
};

}  // namespace flawline::array
