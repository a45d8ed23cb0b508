#pragma once

#include <deque>

#include "array/cell_cutter.h"
#include "svdd/detector.h"

namespace flawline::array {

// The paper's method: one QK-SVDD score for each pixel region.
class PaperScorer : public Scorer {
 public:
  PaperScorer(const FieldReader& fields, const Point& pitch);
  std::unique_ptr<Comparison> compare(const Section& section,
                                      const ImageView& channel) const override;

 private:
  CellCutter cutter_;
  std::deque<svdd::Detector> detectors_;  // one for each region of the period
  std::vector<double> typical_scores_;
  // A plain mark drowns in a distance over all pixels, so each has a range too. None in a recipe
  // of format 1.
  struct Ranges {
    Eigen::ArrayXf middles, scales;  // the scales are one over the reach
  };
  std::vector<Ranges> ranges_;
};

}  // namespace flawline::array
