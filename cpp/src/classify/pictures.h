// Resizing and turning the small pictures that views are made from.
#pragma once

#include <Eigen/Core>

#include "base/vec.h"

namespace flawline::classify {

using Picture = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// To a square, by a triangle filter that widens as it shrinks, so that thin lines are kept.
Picture resized(const Picture& picture, int side);

// Cuts strips through the middle of a square picture, in any direction.
class StripCutter {
 public:
  // A strip has a pixel for about each `step` of the picture's, and at most one for each.
  StripCutter(Picture square, double step);
  // Of the same picture, and cheaper to make than from that.
  StripCutter coarser(double step) const;

  // Its rows run in the given direction. Beyond the picture, the last pixel goes on.
  Picture cut(Vec direction, double length, double width) const;
  double step() const { return step_; }

 private:
  Picture picture_;
  double step_;
};

// The line through the middle of a box along which its content lies, from edge to edge.
struct Axis {
  Vec direction;
  double length;
  double thickness;  // of the content, across the line
};

// The box lies in the middle of the cutter's picture.
Axis find_axis(const StripCutter& cutter, double box_width, double box_height);

}  // namespace flawline::classify
