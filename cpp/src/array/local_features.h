// The features of the local method, for every element of the raster: means over windows of several
// sizes of the residual, of its energy, of the brightness, and of saturation. Each alone is blind
// to some class of defect.
#pragma once

#include "array/block_model.h"
#include "array/light.h"
#include "array/tolerances.h"

namespace flawline::array {

using simd::kFeatureCount;

// Sums over the samples of each element, with a margin of zeros for the windows.
class Planes {
 public:
  Planes(int columns, int rows, const SpareMemory& memory);

  simd::PlanesAt at(int x, int y) const { return {row(simd::kShown, y) + x, stride_, plane_step_}; }
  float* row(simd::Plane plane, int y) const {
    return &values_[plane * plane_step_ + (y + kMargin) * stride_ + kMargin];
  }
  void release() { values_.give_back(); }

 private:
  static constexpr int kMargin = simd::kMostReach;

  ptrdiff_t stride_, plane_step_;
  SpareMemory::Loan values_;
};

// A section explained block by block.
struct Explained {
  SampledBlocks blocks;  // its kinds have models, and its values are those of a good part
  Light light;
  Planes planes;
  SpareMemory::Loan residuals;      // row by row, about a bin each; NaN where nothing shows
  std::vector<float> noise_scales;  // from each block's model to grey levels
  std::vector<float> tolerances;    // of each block: what its residuals and scores are divided by
  std::vector<float> tones;         // of each block: its light over what was due, as a share
  float usual_brightness = 0;
};

// Of one row of elements. They last until this thread asks for another.
struct FeatureRow {
  const float* first;
  ptrdiff_t stride;  // from one feature to the next
};

class LocalFeatures {
 public:
  LocalFeatures(const FieldReader& fields, const Lattice& lattice);
  LocalFeatures(const LocalFeatures&) = delete;  // the light refers to the layout

  const BlockLayout& layout() const { return layout_; }
  const std::optional<BlockModel>& model(int kind) const { return models_[kind]; }
  // It must not outlive this.
  Explained explain(const Section& section, const ImageView& channel) const;
  FeatureRow row(const Explained& explained, int y) const;

 private:
  void add_block(int block, Explained& explained) const;
  void keep_residuals(int block, const float* residual, float scale, Explained& explained) const;

  BlockLayout layout_;
  LightModel light_;
  const simd::LocalOps& ops_;
  Tolerances tolerances_, tone_tolerances_;
  float level_scale_;  // one over the pattern's mean grey level
  float white_;        // where the camera saturates
  std::array<std::optional<BlockModel>, BlockLayout::kKinds> models_;
  SpareMemory plane_memory_, residual_memory_;
};

}  // namespace flawline::array
