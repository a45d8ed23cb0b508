#pragma once

#include "array/score_grid.h"

namespace flawline::array {

// One method of scoring a registered image.
class Scorer {
 public:
  virtual ~Scorer() = default;
  virtual ScoreGrid score(const Frame& frame, const Warp& warp) const = 0;
};

}  // namespace flawline::array
