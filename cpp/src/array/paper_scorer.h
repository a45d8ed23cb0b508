#pragma once

#include <deque>

#include "array/cell_cutter.h"
#include "array/scorer.h"
#include "svdd/detector.h"

namespace flawline::array {

// The paper's method: one QK-SVDD score for each pixel region.
class PaperScorer : public Scorer {
 public:
  PaperScorer(const FieldReader& fields, const Pattern& pattern);
  ScoreGrid score(const Frame& frame, const Warp& warp) const override;

 private:
  CellCutter cutter_;
  std::deque<svdd::Detector> detectors_;  // one for each region of the period
  std::vector<double> typical_scores_;
};

}  // namespace flawline::array
