#pragma once

#include "array/section.h"

namespace flawline::array {

// From the bins of a section's frame to its raster: exact at nodes, and bilinear between them.
class BinMap {
 public:
  BinMap(const Raster& raster, const Box& pixels);

  // In elements, and within the raster. Bins are counted from the frame's first.
  Point operator()(double x, double y) const;
  // The values of a plane, with `per_element` to the side of an element, at bins x0 to x1 of a row.
  // The plane has room for the loops' overrun.
  void pick(const simd::SamplingOps& ops, const float* plane, int per_element, int x0, int x1,
            int y, float* out) const;

 private:
  static constexpr int kStepX = 64, kStepY = 16;  // bins; the stage wobbles along y

  int first_row_, columns_, rows_;
  Point last_;
  int raster_columns_, raster_rows_;
  std::vector<Point> nodes_;
};

}  // namespace flawline::array
