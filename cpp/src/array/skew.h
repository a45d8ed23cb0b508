#pragma once

#include "array/pattern.h"

namespace flawline::array {

// The rotation, in radians from x towards y, at which the row and column projections of `window`
// are sharpest. It looks a little beyond 5 degrees either way.
double find_skew(const Frame& frame, const Box& window);

// Where the parabola through three equally spaced values peaks, from -0.5 to 0.5.
inline double peak_offset(double before, double peak, double after) {
  const double curvature = 2 * peak - before - after;
  return curvature > 0 ? (after - before) / (2 * curvature) : 0;
}

}  // namespace flawline::array
