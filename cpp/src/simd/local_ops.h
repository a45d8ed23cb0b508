// The hot loops of the local method of array inspection. Like ops.h, it defines no function.
#pragma once

#include "simd/ops.h"

namespace flawline::simd {

// Loops may read this many floats past the end of a row or a plane, so those have room for it.
constexpr int kOverrun = 64;

// Sums over the 2 x 2 samples of each element.
enum Plane { kShown, kResidual, kEnergy, kBrightness, kClipped, kPlanes };

struct Feature {
  Plane plane;
  int reach;         // of the window, in elements
  bool is_relative;  // to the section's usual brightness
};

// More features than these only add noise to the distance.
constexpr int kFeatureCount = 7, kMostReach = 4;
constexpr Feature kFeatures[kFeatureCount] = {
    {kResidual, 0, false},   {kResidual, 1, false},  {kEnergy, 1, false}, {kEnergy, 4, false},
    {kBrightness, 1, false}, {kBrightness, 1, true}, {kClipped, 2, false}};

// One element of the first plane. Each plane has a margin of kMostReach zeros all round.
struct PlanesAt {
  float* first;
  ptrdiff_t stride, plane_step;
};

// Between four corners, row by row. Sample (x, y) lies ((x, y) - first) * scale of the way across.
struct GainPatch {
  float corners[4], first[2], scale[2];
};

// One block on its way. Each array has `count` values, which is padded.
struct BlockWork {
  int count;
  const float *shown, *gains;
  const float *mean, *common;  // of its model, and what all blocks of the section have over that
  float offset;
  float* values;
  float *differences, *clipped;  // from the mean; 1 where saturated though it is not bright
  float* excuses;                // what saturation accounts for
  float *explained, *residual;
};

// In grey levels, but for the section's gain.
struct Saturation {
  float clipped, saturated, bright, gain;
};

struct BlockTotals {
  float due, explained;  // light, where it shows
  float sizes;           // of the residuals under a limit
  int outliers;          // the others
};

// What a block's elements are scored by.
struct BlockScoring {
  const float *means, *whitening;  // a plane for each; the latter has a lower triangle's rows
  float share;                     // one over the tolerance
  float tone;                      // the least score
};

struct LocalOps {
  // out[k] = the sum of shown * planes[k]; then those of shown * (values - middle) times 1,
  // planes[0] and itself.
  void (*light_sums)(const float* values, const float* shown, const float* planes, float middle,
                     int count, float* out);
  // `places` holds each sample's column, and then each one's row.
  void (*gains)(const GainPatch& patch, const float* places, int count, float* out);
  // Fills the differences, clipped and excuses. Gives the sum of the excuses where they show.
  float (*differ)(const BlockWork& work, const Saturation& saturation);
  // Replaces the values by those of a good part.
  BlockTotals (*total)(const BlockWork& work, float limit);
  // Of `columns` x `rows` elements. The scales are for the residual and for the differences.
  void (*add_elements)(const BlockWork& work, int columns, int rows, float scale, float to_level,
                       const PlanesAt& planes);
  // out = values * scale, in rows that lie `stride` apart; NaN where `shown` is not `whole`.
  void (*lay_out)(const float* values, const float* shown, ptrdiff_t from_stride, float whole,
                  float scale, int columns, int rows, float* out, ptrdiff_t stride);
  // For a row of elements, each feature `stride` after the last. Takes kFeatureScratch more rows.
  void (*features)(const PlanesAt& planes, int columns, float usual_brightness, float* out,
                   ptrdiff_t stride);
  // Of that row, which runs through `count` blocks of `columns` elements, from element `first` of
  // each. NaN where nothing shows.
  void (*score)(const float* features, ptrdiff_t stride, const float* shown,
                const BlockScoring* blocks, int count, int columns, int first, int model_stride,
                float scale, float* out);
};

constexpr int kLightPlanes = 4, kFeatureScratch = kMostReach + 2;

}  // namespace flawline::simd
