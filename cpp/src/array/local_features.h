// The features of the local method, for every element of the score grid: means over windows of
// several sizes of the residual, of its energy, of the brightness, and of saturation. Each alone is
// blind to some class of defect.
#pragma once

#include "array/block_model.h"

namespace flawline::array {

enum Plane { kShown, kResidual, kEnergy, kBrightness, kRelativeBrightness, kClipped, kPlanes };

struct Feature {
  Plane plane;
  int reach_x, reach_y;  // of the window, in elements
};

// More features than these only add noise to the distance.
constexpr Feature kFeatures[] = {
    {kResidual, 0, 0},   {kResidual, 1, 1},           {kEnergy, 1, 1}, {kEnergy, 4, 4},
    {kBrightness, 1, 1}, {kRelativeBrightness, 1, 1}, {kClipped, 2, 2}};
constexpr int kFeatureCount = static_cast<int>(std::size(kFeatures));

// Sums over the samples of each element, with a margin of zeros for the windows.
class Planes {
 public:
  static constexpr int kMargin = 4;

  Planes(int columns, int rows);
  float* row(Plane plane, int y) { return &values_[offset(plane, y)]; }
  const float* row(Plane plane, int y) const { return &values_[offset(plane, y)]; }
  int stride() const { return stride_; }

 private:
  size_t offset(Plane plane, int y) const {
    return (size_t(plane) * rows_ + y + kMargin) * stride_ + kMargin;
  }
  int stride_, rows_;
  std::vector<float> values_;
};

// An image explained block by block.
struct Residuals {
  ScoreGrid grid;
  std::vector<int> kinds;  // of each block, among those that have a model
  std::vector<int> shown;  // samples of each block
  Planes planes;
};

class LocalFeatures {
 public:
  LocalFeatures(const FieldReader& fields, const Lattice& lattice);

  const BlockLayout& layout() const { return layout_; }
  bool has_kind(int kind) const { return models_[kind].has_value(); }
  Residuals explain(const Frame& frame, const Warp& warp) const;
  // For each block of one row that shows at all, calls visit(column, features): a padded plane of
  // the block's elements for each feature.
  void visit_row(const Residuals& residuals, int block_row,
                 const std::function<void(int, const float*)>& visit) const;

 private:
  void add_block(const Frame& frame, int column, int row, Residuals& residuals) const;

  BlockLayout layout_;
  const simd::Level& level_;
  float level_scale_;  // one over the pattern's mean grey level
  float white_;        // where the camera saturates
  std::array<std::optional<BlockModel>, BlockLayout::kKinds> models_;
};

}  // namespace flawline::array
