#pragma once

#include <vector>

#include "array/warp.h"
#include "base/fields.h"

namespace flawline::array {

// One period of the mean pattern, at about one sample a pixel.
struct Pattern {
  Pattern(const FieldReader& fields, const Point& pitch);

  // Interpolated at a lattice position, in any period.
  float at(const Point& lattice) const;

  Point pitch;  // pixels
  int columns, rows;
  std::vector<float> values;
  bool staggers_probes;  // a recipe must be matched as it was when it was learned
};

// An image with the pixels to leave out.
struct Frame {
  static constexpr float kPastCentrePx = 0.25f;  // of the outermost pixels, where it still shows
  static constexpr float kLeastMasked = 1e-3f;   // of a point's weight on the mask, to leave it out

  ImageView image, ignore;

  Box area() const { return {0, 0, image.width, image.height}; }
  bool ignores(int x, int y) const { return ignore && ignore.row(y)[x]; }
  bool ignores_any(const Box& box) const {
    return flawline::ignores_any(ignore, box.clipped(area()));
  }
  bool shows_any(const Box& box) const;
  // Sets shown[i] to 1 for the samples that lie on wanted pixels, and to 0 for the others.
  void mark_shown(const simd::SamplingOps& ops, const simd::SampleGrid& grid, float* shown) const;
};

inline simd::Pixels pixels_of(const ImageView& view) {
  return {view.data, view.stride, view.width, view.height, view.bits};
}

}  // namespace flawline::array
