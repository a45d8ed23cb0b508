// The pixels that are at hand once a line is found, to measure it and to follow it further.
#pragma once

#include <vector>

#include "base/vec.h"
#include "detect/block.h"

namespace flawline::detect {

// Pixels of one channel, times a line's sign, so that the line is bright. NaN where not in view.
class Window {
 public:
  Window(const Box& box, std::vector<float> values) : box(box), values_(std::move(values)) {}

  const float* row(int y) const { return &values_[size_t(y - box.y0) * box.width()]; }
  // Interpolated, at `count` places a step apart. All must lie a pixel inside the box, and
  // `out` must have room for a multiple of four.
  void sample(Vec first, Vec step, int count, float* out) const;

  const Box box;

 private:
  std::vector<float> values_;
};

struct View {
  const GreyLevels& grey;
  Box held;  // the rows that are inspected and still at hand
  int channels;
  bool at_end;  // no more rows will come

  Window window(int channel, const Box& box, double sign) const;
  // 0 where nothing is in view.
  float noise(int channel, Vec at) const;
};

// Holds all that lies within `aside` of the segment, with room to interpolate.
Box box_along(Vec from, Vec to, double aside);

}  // namespace flawline::detect
