#pragma once

#include "array/pattern.h"

namespace flawline::array {

// Finds where in its period the pattern stands, by folding a few periods of the image onto one and
// correlating that with the pattern at every shift.
class PhaseFinder {
 public:
  explicit PhaseFinder(const Pattern& pattern);

  // The lattice position of the pixel `centre`, modulo 1. `axes` holds the periods in pixels.
  Point find(const Frame& frame, const Point& centre, const Eigen::Matrix2d& axes) const;

 private:
  Point pitch_;
  int bins_u_, bins_v_;
  Eigen::ArrayXXcf matched_filter_;
};

// A window of `size` pixels near `centre`, moved and cut to lie within the frame.
Box window_near(const Frame& frame, const Point& centre, const Point& size);

}  // namespace flawline::array
